package testenv

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 is a SeaweedFS that speaks S3, and has the bucket "archive".
type S3 struct {
	*Server
	Client *minio.Client
	others []port
}

// S3Login is the environment in which a client may use an S3.
var S3Login = []string{"AWS_ACCESS_KEY_ID=" + adminUser, "AWS_SECRET_ACCESS_KEY=" + adminPassword, "AWS_REGION=us-east-1"}

// StartS3 starts a new server.
func StartS3(ctx context.Context) (*S3, error) {
	bin, err := conda(ctx, "seaweedfs", "4.18")
	if err != nil {
		return nil, err
	}
	server, err := newServer("s3")
	if err != nil {
		return nil, err
	}
	s := &S3{Server: server}
	args := []string{"server", "-dir=" + s.scratch.dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-s3", "-s3.port=" + s.port.number, "-s3.port.iceberg=0",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=" + strconv.Itoa(1<<10), "-volume.max=200", "-volume.minFreeSpace=0", "-master.raftHashicorp", "-master.electionTimeout=1s"}
	for option := range strings.FieldsSeq("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		p, err := reservePort()
		if s.others, args = append(s.others, p), append(args, "-"+option+"="+p.number); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.command = func() command {
		return command{path: filepath.Join(bin, "weed"), args: args, env: S3Login, dir: s.scratch.dir}
	}
	s.ready = s.makeBucket
	s.Client, err = minio.New(s.Addr(), &minio.Options{Creds: credentials.NewStaticV4(adminUser, adminPassword, ""), Region: "us-east-1", MaxRetries: 1})
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *S3) makeBucket(ctx context.Context) error {
	_ = s.Client.MakeBucket(ctx, "archive", minio.MakeBucketOptions{}) // after a restart it is there
	_, err := s.Client.PutObject(ctx, "archive", "probe", strings.NewReader(strings.Repeat("x", 4096)), 4096, minio.PutObjectOptions{})
	return err
}

// S3URL returns the URL of a folder in the bucket of an S3 at some address.
func S3URL(address, folder string) string {
	return "s3://archive/" + folder + "?endpoint=http://" + address
}

// Close kills the server and removes its data.
func (s *S3) Close() error {
	for _, p := range s.others {
		defer p.release()
	}
	return s.Server.Close()
}
