package catalog

import (
	"cmp"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/actors/internal/core/pattern"
)

// patternReader compiles the patterns of one dialect.
type patternReader func(source string) (*pattern.Pattern, error)

// meteredPattern matches on the meter of the check that is under way.
type meteredPattern struct {
	*pattern.Pattern
	schema *budgetedSchema
}

func (p *meteredPattern) MatchString(text string) bool { return p.schema.meter.Match(p.Pattern, text) }

func (s *budgetedSchema) patternEngine(read patternReader) jsonschema.RegexpEngine {
	return func(source string) (jsonschema.Regexp, error) {
		compiled, err := read(source)
		if err != nil {
			return nil, err
		}
		return &meteredPattern{Pattern: compiled, schema: s}, nil
	}
}

// validateMetered also returns the time that patterns took.
func (s *budgetedSchema) validateMetered(document any, granted time.Duration) (used time.Duration, err error) {
	if !s.hasPatterns {
		return 0, s.root.Validate(document)
	}
	s.meter = pattern.Start(granted)
	defer func() {
		var unanswered error
		used, unanswered = s.meter.Stop()
		// Under "not" or patternProperties, a match that got no answer would otherwise let the body pass.
		err = cmp.Or(unanswered, err)
	}()
	return 0, s.root.Validate(document)
}
