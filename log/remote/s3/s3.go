// Package s3 is the [remote.Store] for Amazon S3 and the servers that speak its protocol. It is part
// of the broker's insides and may change in any release.
package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	md5simd "github.com/minio/md5-simd"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log/remote"
)

// attempts is low because the tier repeats what fails, and says so meanwhile. Other callers have [remote.Retrying].
const attempts = 3

// Open returns the store that the settings name: a bucket, or for a file URL a directory on the disk.
// It sends no request.
func Open(settings config.ObjectStore, disk vfs.FS) (remote.Store, error) {
	at, err := config.ParseLocation(settings.URL)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the store's URL %w", err)
	case at.Dir != "":
		return remote.Dir(disk, at.Dir), nil
	}
	if err := s3utils.CheckValidBucketName(at.Bucket); err != nil {
		return nil, fmt.Errorf("%q cannot name a bucket: %w", at.Bucket, err)
	}
	host, secure, err := config.ParseEndpoint(cmp.Or(settings.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint %w", err)
	}
	b := &bucket{Location: at, credentials: &chain{sources: credentialSources(settings.InstanceMetadata, os.Getenv)}}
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

type bucket struct {
	config.Location
	client      *minio.Core
	transport   *http.Transport
	credentials *chain
	answered    atomic.Bool // by the server, to any request
}

// Put sends one request, so that a failure leaves no parts behind to be paid for. The server checks the MD5.
func (b *bucket) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	_, err := b.client.Client.PutObject(ctx, b.Bucket, b.Prefix+name, io.NewSectionReader(content, 0, size), size,
		minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true})
	return b.explain("writing", name, err)
}

func (b *bucket) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if length != remote.ToEnd {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	} else if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	content, _, _, err := b.client.GetObject(ctx, b.Bucket, b.Prefix+name, options)
	if err := b.explain("reading", name, err); err != nil {
		return nil, err
	}
	return body{content}, nil
}

func (b *bucket) List(ctx context.Context, prefix string, each func(name string) error) error {
	for object := range b.client.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: b.Prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return b.explain("listing", prefix, object.Err)
		}
		if err := each(object.Key[min(len(b.Prefix), len(object.Key)):]); err != nil {
			return err
		}
	}
	b.answered.Store(true)
	return context.Cause(ctx) // on which the listing ends as if it were whole
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return b.explain("deleting", name, b.client.RemoveObject(ctx, b.Bucket, b.Prefix+name, minio.RemoveObjectOptions{}))
}

func (b *bucket) Close() { b.transport.CloseIdleConnections() }
