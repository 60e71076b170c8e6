// Package s3 is the object store for Amazon S3 and the servers that speak its protocol. It is part
// of the broker's insides and may change in any release.
package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	md5simd "github.com/minio/md5-simd"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// attempts is low because the tier repeats failed calls itself, and logs them meanwhile. Other callers use objstore.Retrying.
const attempts = 3

// Options say how to reach a bucket. What is empty or nil is left to the environment and the client's own choice.
type Options struct {
	Endpoint, Region string
	PathStyle        *bool
	InstanceMetadata bool
}

// URLFlaw returns what is wrong with an s3 URL, or "".
func URLFlaw(u *url.URL) string {
	if u.Host == "" || strings.ContainsAny(u.Host, ": \t\r\n") {
		return "the two slashes must be followed by the bucket's name; the server's address is a setting of its own"
	}
	return ""
}

// ParseEndpoint reads an S3 server's address. Without a scheme it means HTTPS.
func ParseEndpoint(raw string) (host string, secure bool, err error) {
	if !strings.Contains(raw, "://") {
		raw = "https://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/") != "" {
		return "", false, errors.New("must be http://HOST:PORT or https://HOST:PORT, with no path and no credentials")
	}
	return u.Host, u.Scheme == "https", nil
}

// Open returns the store at a valid URL. It sends no request.
func Open(u *url.URL, settings Options) (*Bucket, error) {
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return nil, fmt.Errorf("%q cannot name a bucket: %w", u.Host, err)
	}
	endpoint := cmp.Or(settings.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	host, secure, err := ParseEndpoint(endpoint)
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint %w", err)
	}
	b := &Bucket{
		name: u.Host, prefix: strings.TrimLeft(strings.TrimRight(u.Path, "/")+"/", "/"),
		credentials: &chain{sources: credentialSources(settings.InstanceMetadata, os.Getenv)},
	}
	b.transport, err = minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: credentials.New(b.credentials), Secure: secure, Transport: b.transport,
		Region: cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: attempts,
		CustomMD5: func() md5simd.Hasher { return plainHash{md5.New()} },
	}
	if style := settings.PathStyle; style != nil && *style {
		options.BucketLookup = minio.BucketLookupPath
	} else if style != nil {
		options.BucketLookup = minio.BucketLookupDNS
	}
	b.client, err = minio.NewCore(host, options)
	return b, err
}

// plainHash keeps the client from pooling hashes in a global.
type plainHash struct{ hash.Hash }

func (plainHash) Close() {}

// A Bucket is the objects below one prefix of a bucket. Its methods are those of objstore.Store.
type Bucket struct {
	name        string
	prefix      string // ends in a slash, unless it is empty
	client      *minio.Core
	transport   *http.Transport
	credentials *chain
	answered    atomic.Bool // whether the server has answered any request
}

// Put sends one request, so that a failure leaves no parts behind to be paid for. The server checks the MD5.
func (b *Bucket) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, io.NewSectionReader(content, 0, size), size,
		minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true})
	return b.explain("writing", name, err)
}

// Get reads a range of an object.
func (b *Bucket) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if length >= 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	} else if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	content, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, options)
	if err := b.explain("reading", name, err); err != nil {
		return nil, err
	}
	return body{content}, nil
}

// List calls each for the objects below a prefix.
func (b *Bucket) List(ctx context.Context, prefix string, each func(name string) error) error {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return b.explain("listing", prefix, object.Err)
		}
		if err := each(object.Key[min(len(b.prefix), len(object.Key)):]); err != nil {
			return err
		}
	}
	b.answered.Store(true)
	return context.Cause(ctx) // The client ends a cancelled listing without an error.
}

// Delete removes an object.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return b.explain("deleting", name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

// Close frees idle connections.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }
