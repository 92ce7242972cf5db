package textfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// DecodeJSON fills value from text, with numbers as json.Number. Its error gives the line, and quotes no value.
func DecodeJSON(text string, value any) error {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(text[:max(0, syntax.Offset-1)], "\n")
		}
		return fmt.Errorf("line %d is not JSON, which has no comments, trailing commas or curly quotes: %w", line, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value)
}
