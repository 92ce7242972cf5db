package schema

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

// A Folder is the absolute path of a folder that holds EVENT_TYPE/VERSION.json.
// What begins with a dot or an underscore is no event type, and may hold what schemas refer to.
type Folder string

// NewFolder returns the folder at a path.
func NewFolder(path string) Folder {
	absolute, _ := filepath.Abs(path) // without a working directory, reading it will fail
	return Folder(absolute)
}

func (f Folder) String() string { return "the folder " + string(f) }

// Types implements Store.
func (f Folder) Types(context.Context) (types []string, err error) {
	entries, err := f.list("")
	for _, name := range entries {
		info, statErr := os.Stat(filepath.Join(string(f), name)) // which follows the links that Kubernetes mounts
		switch {
		case statErr == nil && info.IsDir():
			types = append(types, name)
		case strings.EqualFold(filepath.Ext(name), ".json"):
			return nil, problem.New("%s has the file %s, which is of no event type", f, name).
				WithFix("move it to EVENT_TYPE/VERSION.json, or if schemas only refer to it, begin its name with _")
		}
	}
	return types, err
}

func (f Folder) list(sub string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(string(f), sub))
	if err != nil {
		return nil, problem.New("cannot read the schemas: %v", err).
			WithFix("set schemas.dir to a readable folder; a relative path starts at the configuration file's folder")
	}
	for _, entry := range entries {
		if !strings.ContainsAny(entry.Name()[:1], "._") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Schemas implements Store. The type comes from a row, so it is looked for in a list and never made into a path.
func (f Folder) Schemas(ctx context.Context, eventType string) ([]*Schema, error) {
	types, err := f.Types(ctx)
	found := ""
	for _, name := range types {
		if name == eventType || found == "" && strings.EqualFold(name, eventType) {
			found = name
		}
	}
	if found == "" {
		return nil, err
	}
	files, err := f.list(found)
	var schemas []*Schema
	errs, first := []error{err}, map[string]string{}
	for _, file := range files {
		version, isSchema := versionOf(file)
		path := filepath.Join(string(f), found, file)
		switch other := first[canonical(version)]; {
		case isSchema && other != "":
			errs = append(errs, problem.New("%s and %s are the same version", path, other).WithFix("keep one of them"))
		case isSchema:
			first[canonical(version)] = file
			s, err := compile(found, version, (&url.URL{Scheme: "file", Path: path}).String(), readFile)
			schemas, errs = append(schemas, s), append(errs, err)
		case misnamed(file):
			errs = append(errs, problem.New("%s would be ignored", path).WithFix("save it as JSON, under the name VERSION.json"))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return schemas, nil
}

func versionOf(file string) (version string, isSchema bool) {
	for _, suffix := range []string{".schema.json", ".json"} {
		if cut := len(file) - len(suffix); cut > 0 && strings.EqualFold(file[cut:], suffix) {
			return file[:cut], true
		}
	}
	return "", false
}

// misnamed reports whether a file looks meant as a schema.
func misnamed(file string) bool {
	file = strings.ToLower(file)
	return strings.HasSuffix(file, ".json.txt") || strings.HasSuffix(file, ".yaml") || strings.HasSuffix(file, ".yml")
}

func readFile(location string) (document any, err error) {
	path, err := jsonschema.FileLoader{}.ToFile(location)
	if err != nil {
		return nil, problem.New("a schema refers to %s, and cdc fetches nothing for a folder", location).
			WithFix("keep a copy in the folder, and refer to it by a relative path from a schema without $id")
	}
	text, err := textfile.Read(path)
	if err == nil {
		err = textfile.DecodeJSON(text, &document)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New("a schema refers to %s, which is not there", path).WithFix("correct the $ref; it starts at the schema's own folder")
	} else if err != nil {
		return nil, problem.New("%s: %v", path, err).WithFix("correct the file")
	}
	return document, nil
}
