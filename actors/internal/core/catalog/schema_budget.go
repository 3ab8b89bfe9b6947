package catalog

import (
	"errors"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/actors/internal/core/pattern"
	"github.com/parley/parley/messages"
)

// levelsPerStep makes steps dearer in a deep body, since each mismatch copies its whole path.
const levelsPerStep = 16

// stringBytesPerStep makes steps dearer on a long string, since each subschema copies it.
const stringBytesPerStep = 1024

var errTooCostly = errors.New(
	"checking it against the schema takes too many steps; simplify the schema, or send less at once")

// Budget counts the cost of one request's schema checks, so that many bodies cost no more than one
// may. A commit gets [messages.MaxSchemaSteps] and [messages.MaxPatternTime], unless the others of its
// batch have taken as much.
type Budget struct {
	mutex sync.Mutex
	cost
}

type cost struct {
	spent       int
	patternTime time.Duration
}

// commitBudget is one commit's part of a budget.
type commitBudget struct {
	cost
	request *Budget
	// others is what the rest of the batch had spent at the commit's first check. Were it kept up to date,
	// commits that are checked side by side could each refuse the other.
	others *cost
}

var (
	errPatternsSpent = errors.New(
		"matching the bodies of its commit against patterns takes too long; send less at once")
	errBatchSpent = errors.New(
		"the rest of its batch has used up the budget for checking bodies; send this request again")
)

// check refuses a further body once the commit, or the rest of its batch, has reached a limit.
func (a *commitBudget) check() error {
	if a.others == nil {
		a.request.mutex.Lock()
		a.others = &cost{a.request.spent - a.spent, a.request.patternTime - a.patternTime}
		a.request.mutex.Unlock()
	}
	switch {
	case a.spent >= messages.MaxSchemaSteps:
		return errTooCostly
	case a.patternTime >= messages.MaxPatternTime:
		return errPatternsSpent
	case a.others.spent >= messages.MaxSchemaSteps, a.others.patternTime >= messages.MaxPatternTime:
		return errBatchSpent
	}
	return nil
}

func (a *commitBudget) charge(steps int, patternTime time.Duration) {
	a.request.mutex.Lock()
	defer a.request.mutex.Unlock()
	for _, total := range [...]*cost{&a.cost, &a.request.cost} {
		total.spent += steps
		total.patternTime += patternTime
	}
}

// budgetedSchema stops a check that goes on too long. A short schema whose branches refer to the
// same subschema takes exponential time, and the library has no limit of its own.
type budgetedSchema struct {
	root *jsonschema.Schema
	// uncheckedFormats are those that the schema names to no effect.
	uncheckedFormats []string
	hasPatterns      bool

	// What follows belongs to the check that is under way, so only one may be.
	stepsLeft int
	meter     *pattern.Meter
}

// compileBudgeted counts steps through the format of every subschema, which is the only hook that
// the library calls before it descends. A vocabulary is the only way to be shown them all.
func compileBudgeted(compiler *jsonschema.Compiler, url string, readPattern patternReader) (*budgetedSchema, error) {
	// formats has every subschema, with the format that it names, if any.
	formats := map[*jsonschema.Schema]string{}
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "parley:///budget",
		Compile: func(ctx *jsonschema.CompilerContext, keywords map[string]any) (none jsonschema.SchemaExt, _ error) {
			format, _ := keywords["format"].(string)
			formats[ctx.Enqueue(nil)] = format
			return none, nil
		},
	})
	s := &budgetedSchema{}
	compiler.UseRegexpEngine(s.patternEngine(readPattern))
	var err error
	s.root, err = compiler.Compile(url)
	if err != nil {
		return nil, err
	}
	for subschema, format := range formats {
		if format != "" && subschema.Format == nil {
			s.uncheckedFormats = append(s.uncheckedFormats, format)
		}
		s.hasPatterns = s.hasPatterns || subschema.Pattern != nil || len(subschema.PatternProperties) > 0
		subschema.Format = s.counting(subschema.Format)
	}
	return s, nil
}

func (s *budgetedSchema) counting(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		format = &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		text, _ := value.(string)
		s.stepsLeft -= 1 + len(text)/stringBytesPerStep
		if s.stepsLeft < 0 {
			// Failing every subschema from here on unwinds the check.
			return errTooCostly
		}
		return format.Validate(value)
	}}
}

func (s *budgetedSchema) validate(document any, size int, steps *commitBudget) error {
	_, depth := measure(document)
	price := 1 + depth/levelsPerStep
	forBody := messages.BaseSchemaSteps + messages.SchemaStepsPerByte*size
	granted := min(forBody, messages.MaxSchemaSteps-steps.spent) / price
	s.stepsLeft = granted
	patternTime, err := s.validateMetered(document, min(
		messages.BasePatternTime+messages.PatternTimePerByte*time.Duration(size),
		messages.MaxPatternTime-steps.patternTime))
	steps.charge((granted-s.stepsLeft)*price, patternTime)
	if s.stepsLeft < 0 {
		// Under "not", running out would otherwise read as a match.
		return errTooCostly
	}
	return err
}

// measure counts the values that could be subschemas, which are objects and booleans.
func measure(value any) (subschemas, depth int) {
	add := func(child any) {
		within, below := measure(child)
		subschemas, depth = subschemas+within, max(depth, below+1)
	}
	switch value := value.(type) {
	case bool:
		return 1, 0
	case map[string]any:
		subschemas = 1
		for _, child := range value {
			add(child)
		}
	case []any:
		for _, child := range value {
			add(child)
		}
	}
	return subschemas, depth
}
