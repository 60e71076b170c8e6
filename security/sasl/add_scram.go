package sasl

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// ParseAddScrams reads the values of kafka-storage's --add-scram. Any part of one may be a password, so an error quotes none.
func ParseAddScrams(texts []string) (credentials []config.Credential, _ error) {
	if len(texts) > metadata.MaxCredentials {
		return nil, fmt.Errorf("a cluster stores at most %d credentials: give fewer with --add-scram", metadata.MaxCredentials)
	}
	for i, text := range texts {
		c, err := parseAddScram(text)
		if err != nil {
			return nil, fmt.Errorf("--add-scram number %d %w", i+1, err)
		}
		credentials = append(credentials, c)
	}
	return credentials, nil
}

// parseAddScram reads MECHANISM=[name=NAME,password=TEXT], with an optional salt and iterations. A salt and a
// saltedpassword, both in Base64, may stand for the password.
func parseAddScram(text string) (config.Credential, error) {
	mechanism, list, _ := strings.Cut(strings.TrimSpace(text), "=")
	if mechanism != config.ScramSHA256 && mechanism != config.ScramSHA512 {
		return config.Credential{}, errors.New("must start with SCRAM-SHA-256 or SCRAM-SHA-512, " +
			"as in SCRAM-SHA-512=[name=NAME,password=TEXT]")
	}
	fields, err := scramFields(list)
	if err != nil {
		return config.Credential{}, err
	}
	scram, name, password := metadata.ScramNamed(mechanism), fields["name"], fields["password"]
	iterations, iterationsErr := strconv.ParseInt(fields["iterations"], 10, 32)
	salt, saltErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields["salt"], "="))
	salted, saltedErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields["saltedpassword"], "="))
	switch {
	case name == "" || len(name) > metadata.MaxUserBytes:
		err = fmt.Errorf("needs a name of 1 to %d bytes", metadata.MaxUserBytes)
	case iterationsErr != nil || iterations < config.MinScramIterations || iterations > config.MaxScramIterations:
		err = fmt.Errorf("must have from %d to %d iterations", config.MinScramIterations, config.MaxScramIterations)
	case saltErr != nil || len(salt) > metadata.MaxSaltBytes:
		err = fmt.Errorf("must have a salt of at most %d bytes, in Base64", metadata.MaxSaltBytes)
	case password != "":
		if len(salt) == 0 {
			salt = []byte(rand.Text())
		}
		salted = scram.Salt(password, salt, int32(iterations))
	case saltedErr != nil || len(salt) == 0 || len(salted) != scram.Hash().Size():
		err = fmt.Errorf("needs a password, or else a salt and a saltedpassword of %d bytes, both in Base64", scram.Hash().Size())
	}
	if err != nil {
		return config.Credential{}, err
	}
	c := scram.Credential(salted, salt, int32(iterations))
	return config.Credential{
		User: name, Mechanism: mechanism, Iterations: c.Iterations, Salt: c.Salt, StoredKey: c.StoredKey, ServerKey: c.ServerKey,
	}, nil
}

// scramFields reads [KEY=VALUE,...], in which a value may stand between double quotes.
func scramFields(list string) (map[string]string, error) {
	keys := []string{"name", "password", "iterations", "salt", "saltedpassword"}
	list, opens := strings.CutPrefix(list, "[")
	list, closes := strings.CutSuffix(list, "]")
	fields := map[string]string{"iterations": strconv.Itoa(config.MinScramIterations)}
	for field := range strings.SplitSeq(strings.TrimRight(list, ","), ",") {
		key, value, isPair := strings.Cut(strings.TrimSpace(field), "=")
		if !opens || !closes || !isPair || !slices.Contains(keys, key) {
			return nil, fmt.Errorf("must have the form MECHANISM=[KEY=VALUE,...], with no comma in a value and the keys %s",
				strings.Join(keys, ", "))
		}
		if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		fields[key] = value
	}
	return fields, nil
}
