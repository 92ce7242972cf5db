// Package bucket keeps whole files in a folder or an S3-compatible store. It needs no conditional writes.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// A Bucket is safe for concurrent use. Its names are relative, with slashes.
type Bucket interface {
	// Put makes a file durable. Nobody ever sees a part of it.
	Put(ctx context.Context, name string, data []byte) error
	// Read fills p from an offset. It fails with fs.ErrNotExist, io.ErrUnexpectedEOF or ErrFrozen if the file is to blame.
	Read(ctx context.Context, name string, offset int64, p []byte) error
	// List returns the files in a folder and below it.
	List(ctx context.Context, folder string) ([]Object, error)
	// Delete succeeds if the file is gone already.
	Delete(ctx context.Context, name string) error
	// String is its URL, without any options.
	fmt.Stringer
}

// An Object is a file.
type Object struct {
	Name string
	Size int64
}

// ErrFrozen means that a lifecycle rule has moved a file to where it cannot be read.
var ErrFrozen = errors.New("it must be restored first")

// Open takes file:///PATH, a path, or s3://BUCKET/PREFIX with the options endpoint and region.
// It calls resolve for a path that is relative, and does not reach the store.
func Open(address string, resolve func(string) string) (Bucket, error) {
	if !strings.Contains(address, "://") {
		absolute, err := filepath.Abs(resolve(address))
		return folder(absolute), err
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
	case u.User != nil:
		return nil, problem.New("the URL has a login in it").WithFix("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment")
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "":
		return folder(filepath.Clean(u.Path)), nil
	case u.Scheme == "s3" && u.Host != "":
		return openS3(u)
	}
	return nil, problem.New("the URL names neither a folder nor a bucket").WithFix("write file:///var/lib/cdc, with three slashes, or s3://BUCKET/PREFIX")
}
