package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/kserve-broker/kserve/base/backoff"
)

// explain adds the object and the remedy to the outcome of a request, and marks a failure that is retriable.
func (b *Bucket) explain(doing, name string, err error) error {
	answer := minio.ToErrorResponse(err)
	if err == nil || answer.StatusCode != 0 {
		b.answered.Store(true)
	}
	if err == nil {
		return nil
	}
	switch code := answer.Code; {
	case code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case code == minio.NoSuchBucket:
		err = fmt.Errorf("%s: create the bucket first", code)
	case code == minio.AccessDenied && b.credentials.unsigned.Load():
		err = fmt.Errorf("%s: the request was unsigned, as there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", code)
	case code == minio.AccessDenied, code == minio.InvalidAccessKeyID, code == minio.SignatureDoesNotMatch:
		err = fmt.Errorf("%s: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do in the bucket", code)
	case isRetriable(err, b.answered.Load()):
		err = backoff.Retriable(err)
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", doing, b.name, b.prefix, name, err)
}

// isRetriable reports whether a request that has failed is worth repeating. Until the store has answered once,
// a failure to reach it or to get credentials is taken for a wrong setting.
func isRetriable(err error, answered bool) bool {
	if answer := minio.ToErrorResponse(err); answer.StatusCode != 0 {
		switch answer.Code {
		case "RequestTimeout", "IncompleteBody", "BadDigest", "OperationAborted", "SlowDown", "InternalError":
			return true
		}
		status := answer.StatusCode
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	unreachable := isNetwork && network.Op == "dial"
	return answered || !untrusted && !unreachable && !errors.Is(err, http.ErrSchemeMismatch) && !errors.Is(err, errCredentials)
}

// body marks a download that breaks off as a retriable failure.
type body struct{ io.ReadCloser }

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = backoff.Retriable(err)
	}
	return n, err
}
