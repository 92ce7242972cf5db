package eventsource_test

import (
	"testing"

	"github.com/cdc/cdc/internal/testenv"
)

func TestMain(m *testing.M) { testenv.WithDatabaseURL(m.Run) }
