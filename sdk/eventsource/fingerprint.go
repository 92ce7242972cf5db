package eventsource

import (
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"sync"
)

// format is the version of the snapshots. It is stored with each.
const format = 1

func fingerprintOf[S any](source Source, fold Fold[S], opts Options) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%T %q %d\n", source, opts.Version, opts.Every)
	if scoped, ok := source.(interface{ scope() string }); ok {
		fmt.Fprint(hash, scoped.scope())
	}
	if opts.Version == "" {
		program, err := programHash()
		if err != nil {
			return "", fmt.Errorf("eventsource: the program cannot read itself (%w): set Options.Version", err)
		}
		fmt.Fprintln(hash, string(program), runtime.FuncForPC(reflect.ValueOf(fold).Pointer()).Name())
	}
	if err := describe(hash, reflect.TypeFor[S](), map[reflect.Type]bool{}); err != nil {
		return "", fmt.Errorf("eventsource: a snapshot of %v would lose %w: export it with a concrete type, or give the state MarshalJSON and UnmarshalJSON", reflect.TypeFor[S](), err)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil)), nil
}

var programHash = sync.OnceValues(func() ([]byte, error) {
	path := "/proc/self/exe" // which is still this program after a deploy has replaced its file
	if runtime.GOOS != "linux" {
		path, _ = os.Executable() // opening says what is wrong
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
})

// describe spells a type's shape, so that a changed one has other snapshots. It fails for a part that JSON drops or changes.
func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]bool) error {
	fmt.Fprintf(w, "%v ", t.Kind())
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		fmt.Fprintln(w, t)
		return nil
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan:
		return fmt.Errorf("its %v", t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return describe(w, t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) || field.Tag.Get("json") == "-" {
				return fmt.Errorf("the field %s", field.Name)
			}
			fmt.Fprintln(w, field.Name, field.Tag.Get("json"))
			if err := describe(w, field.Type, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
