package catalog

import (
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/messages"
)

// levelsPerStep makes steps dearer in a deep body, since each mismatch copies its whole path.
const levelsPerStep = 16

var errTooCostly = errors.New("checking it against the schema takes too many steps; simplify the schema, or send less at once")

// Budget counts the schema steps of one request, so that many bodies cost no more than one may. A
// commit gets [messages.MaxSchemaSteps], unless the others of its batch have taken as many.
type Budget struct{ spent int }

// allowance is one commit's part of a budget.
type allowance struct {
	spent   int
	request *Budget
}

var errBatchSpent = errors.New("the rest of its batch has used up the steps for checking bodies; send this request again")

// budgetedSchema stops a check that goes on too long. A short schema whose branches refer to the
// same subschema takes exponential time, and the library has no limit of its own.
type budgetedSchema struct {
	root  *jsonschema.Schema
	mutex sync.Mutex
	// stepsLeft belongs to the check that holds the mutex.
	stepsLeft int
}

// compileBudgeted counts steps through the format of every subschema, which is the only hook that
// the library calls before it descends. A vocabulary is the only way to be shown them all.
func compileBudgeted(compiler *jsonschema.Compiler, url string) (_ *budgetedSchema, err error) {
	var subschemas []*jsonschema.Schema
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "parley:///budget",
		Compile: func(ctx *jsonschema.CompilerContext, _ map[string]any) (noKeywords jsonschema.SchemaExt, _ error) {
			subschemas = append(subschemas, ctx.Enqueue(nil))
			return noKeywords, nil
		},
	})
	s := &budgetedSchema{}
	if s.root, err = compiler.Compile(url); err != nil {
		return nil, err
	}
	for _, subschema := range subschemas {
		subschema.Format = s.counting(subschema.Format)
	}
	return s, nil
}

func (s *budgetedSchema) counting(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		format = &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		if s.stepsLeft--; s.stepsLeft < 0 {
			// Failing every subschema from here on unwinds the check.
			return errTooCostly
		}
		return format.Validate(value)
	}}
}

func (s *budgetedSchema) validate(document any, size int, steps *allowance) error {
	_, depth := measure(document)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	price := 1 + depth/levelsPerStep
	granted := min(messages.BaseSchemaSteps+messages.SchemaStepsPerByte*size, messages.MaxSchemaSteps-steps.spent) / price
	s.stepsLeft = granted
	err := s.root.Validate(document)
	cost := (granted - s.stepsLeft) * price
	steps.spent, steps.request.spent = steps.spent+cost, steps.request.spent+cost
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
