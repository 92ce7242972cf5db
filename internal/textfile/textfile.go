// Package textfile reads the files that people write, as their editors save them.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest file that Read takes.
const MaxSize = 4 << 20

// Read reads a file in UTF-8, or in the encoding that its byte order mark names.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return "", errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	return text, nil
}
