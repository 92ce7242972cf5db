package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/cdc/cdc/internal/problem"
)

type s3 struct {
	client         minio.Core
	bucket, prefix string
}

func openS3(u *url.URL) (Bucket, error) {
	options := u.Query()
	address := cmp.Or(options.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	region := cmp.Or(options.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	options.Del("endpoint")
	options.Del("region")
	endpoint, err := url.Parse(cmp.Or(address, "https://s3.amazonaws.com"))
	if len(options) > 0 || err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, problem.New("the URL has an unknown option, or an endpoint that is not a server's address").
			WithFix("write s3://BUCKET/PREFIX?endpoint=http://HOST:PORT&region=REGION, in which both are optional")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if address == "" { // a role is Amazon's, and is shown to nobody else
		providers = append(providers, &credentials.IAM{})
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost, transport.ResponseHeaderTimeout = 32, 30*time.Second
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(providers), Secure: endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, problem.New("the endpoint cannot be used: %v", err).WithFix("write it as http://HOST:PORT")
	}
	return &s3{*client, u.Host, strings.TrimPrefix(path.Clean("/"+u.Path), "/")}, nil
}

func (s *s3) String() string { return "s3://" + path.Join(s.bucket, s.prefix) }

func (s *s3) key(name string) string { return path.Join(s.prefix, name) }

// patience lets a transfer crawl, but not hang.
func patience(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	const bytesPerSecond = 100 << 10
	return context.WithTimeout(ctx, time.Minute+time.Duration(size/bytesPerSecond)*time.Second)
}

func (s *s3) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := patience(ctx, len(data))
	defer cancel()
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true}
	_, err := s.client.Client.PutObject(ctx, s.bucket, s.key(name), bytes.NewReader(data), int64(len(data)), options)
	return s.explain(err)
}

func (s *s3) Read(ctx context.Context, name string, offset int64, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	ctx, cancel := patience(ctx, len(p))
	defer cancel()
	var options minio.GetObjectOptions
	_ = options.SetRange(offset, offset+int64(len(p))-1) // it is a range
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.key(name), options)
	if err != nil {
		return s.explain(err)
	}
	defer body.Close()
	if info.Size >= 0 && info.Size < int64(len(p)) {
		return io.ErrUnexpectedEOF
	}
	_, err = io.ReadFull(body, p)
	return s.explain(err)
}

func (s *s3) List(ctx context.Context, folder string) (objects []Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	prefix := s.key(folder) + "/"
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, s.explain(object.Err)
		} else if !strings.HasSuffix(object.Key, "/") {
			objects = append(objects, Object{folder + "/" + strings.TrimPrefix(object.Key, prefix), object.Size})
		}
	}
	return objects, ctx.Err() // the list just ends then
}

func (s *s3) Delete(ctx context.Context, name string) error {
	ctx, cancel := patience(ctx, 0)
	defer cancel()
	err := s.explain(s.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) { // Amazon never says so, but other stores may, and the client passes it on
		return nil
	}
	return err
}

func (s *s3) explain(err error) error {
	switch said := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case said.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", said.Key, fs.ErrNotExist)
	case said.Code == "InvalidObjectState":
		return ErrFrozen
	case said.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return io.ErrUnexpectedEOF
	case said.Code == minio.NoSuchBucket:
		return problem.New("the bucket %s does not exist", s.bucket).WithFix("create it, or correct the archive's URL")
	case said.StatusCode == http.StatusForbidden || said.StatusCode == http.StatusUnauthorized:
		return problem.New("%s refuses cdc: %s", s, said.Code).
			WithFix("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to an account with s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject")
	}
	return problem.Passing("%s does not work: %v", s, err).WithFix("bring the store back, or correct the URL's endpoint and region")
}
