package web

import (
	"errors"
	"net/http"
	"strings"
)

// kserve keeps the tokens that it has made in these files of the data directory. Each file is named like its flag.
const (
	TokenFile        = "http-token"
	MetricsTokenFile = "metrics-token"
)

// MaxTokenFileBytes bounds a file that holds a token. No request could carry a longer one.
const MaxTokenFileBytes = 1 << 20

// ParseToken checks that a header can carry a token. It drops the spaces and the byte order mark that
// a token has when a shell copies it from a file into a flag or a variable.
func ParseToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("a token must be one word of ASCII letters, digits and punctuation")
	}
	return token, nil
}

func bearerOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
