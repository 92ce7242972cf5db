package config

import (
	"strings"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/problem"
)

// Archive says where events are kept for good, if anywhere.
type Archive struct {
	archive.Options `yaml:",inline"`

	Store *archive.Archive // nil if there is none
}

func (a *Archive) check(at *place, sources []string) {
	if a.URL == "" {
		if at.isSet() {
			at.fail(problem.New("the archive has no url").WithFix("add `url: file:///var/lib/cdc` or `url: s3://BUCKET/PREFIX`"))
		}
		return
	}
	open := func(key, address string) (b bucket.Bucket) {
		var err error
		if address != "" {
			b, err = bucket.Open(strings.TrimSpace(address), at.resolve)
		}
		if err != nil {
			at.key(key).fail(problem.List(err)[0])
		}
		return b
	}
	a.Store = archive.New(a.Options, sources, open("url", a.URL), open("cold_url", a.ColdURL))
}
