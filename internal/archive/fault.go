package archive

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/problem"
)

// A fault is what is wrong with one file.
type fault struct {
	in   bucket.Bucket
	name string
	err  error
}

func (f fault) Error() string { return f.problem().Error() }

func (f fault) Unwrap() error { return f.problem() }

func (f fault) missing() bool { return errors.Is(f.err, fs.ErrNotExist) }
func (f fault) frozen() bool  { return errors.Is(f.err, bucket.ErrFrozen) }

func (f fault) problem() *problem.Problem {
	const restore = "put it back from a backup or from the bucket's older versions; until then, search days other than its own"
	switch {
	case f.missing():
		return problem.New("the archive's file %s/%s is missing", f.in, f.name).WithFix(restore)
	case f.frozen():
		return problem.New("the archive's file %s/%s must be restored first", f.in, f.name).WithFix("restore it, as with `aws s3api restore-object`, or leave its day out with --since")
	}
	return problem.New("the archive's file %s/%s is damaged: %v", f.in, f.name, f.err).WithFix(restore)
}

// blame tells the file's faults from the store's.
func (r *reader) blame(err error) error {
	if r.failure != nil {
		err = r.failure
	}
	if _, explained := errors.AsType[*problem.Problem](err); err == nil || explained || r.ctx.Err() != nil {
		return err
	}
	return fault{r.bucket, r.Name, err}
}

// survive keeps a damaged file from ending the service: Parquet's reader trusts much of what a footer says.
func (r *reader) survive(err *error) {
	if value := recover(); value != nil {
		*err = r.blame(fmt.Errorf("%v", value))
	}
}
