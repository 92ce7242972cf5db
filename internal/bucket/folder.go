package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cdc/cdc/internal/problem"
)

type folder string

func (f folder) String() string { return "file://" + string(f) }

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) Put(_ context.Context, name string, data []byte) error {
	if err := f.put(f.path(name), data); err != nil {
		return problem.Passing("cannot write to %s: %v", f, err).WithFix("give cdc's user a writable folder there, with room")
	}
	return nil
}

func (f folder) put(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(0o640), file.Sync(), file.Close()); err != nil {
		return err
	}
	err = os.Rename(file.Name(), path)
	for dir := path; err == nil && dir != string(f); { // any of them may be new
		dir = filepath.Dir(dir)
		err = syncFolder(dir)
	}
	return err
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f folder) Read(_ context.Context, name string, offset int64, p []byte) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.ReadAt(p, offset); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (f folder) List(_ context.Context, below string) (objects []Object, err error) {
	err = fs.WalkDir(os.DirFS(string(f)), below, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				objects = append(objects, Object{name, info.Size()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // not yet, or no longer
			return nil
		}
		return err
	})
	if err != nil {
		return nil, problem.Passing("cannot list %s: %v", f, err).WithFix("let cdc's user read that folder")
	}
	return objects, nil
}

func (f folder) Delete(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(filepath.Dir(f.path(name))) // which works only if that is empty now
	return nil
}
