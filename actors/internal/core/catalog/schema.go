package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/messages"
)

const schemaURL = "parley:///schema"

func compileSchema(text []byte, readPattern patternReader) (*budgetedSchema, error) {
	document, err := readForSchema(text)
	if err != nil {
		return nil, err
	}
	if subschemas, _ := measure(document); subschemas > messages.MaxSubschemas {
		return nil, fmt.Errorf("it has %d objects and booleans; the limit is %d", subschemas, messages.MaxSubschemas)
	}
	compiler := jsonschema.NewCompiler()
	// With no scheme known, a $ref can reach neither a file nor a URL.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compileBudgeted(compiler, schemaURL, readPattern)
}

func explainSchema(messageType string, err error) *messages.Error {
	refusal := messages.BadRequest.Errorf("the schema of %s is not valid: %v", messages.Quote(messageType), err)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		refusal = messages.BadRequest.Errorf("the schema of %s refers to %s, but Parley loads no file or URL; "+
			"put that schema under $defs",
			messages.Quote(messageType), messages.Quote(strings.TrimPrefix(outside.URL, "parley:///")))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if mismatch, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			fault := firstFault(mismatch)
			refusal = messages.BadRequest.Errorf("the schema of %s is not valid: %v",
				messages.Quote(messageType), wordFault(fault))
			refusal = at(refusal, fault.InstanceLocation...)
		}
	}
	return refusal
}

func checkSchema(schema *budgetedSchema, body []byte, steps *commitBudget) error {
	if err := steps.check(); err != nil {
		return err
	}
	document, err := readForSchema(body)
	if err != nil {
		return err
	}
	err = schema.validate(document, len(body), steps)
	if mismatch, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(wordFault(firstFault(mismatch)))
	}
	return err
}

// firstFault picks one cause, the same each time, though the library finds them in map order.
func firstFault(mismatch *jsonschema.ValidationError) *jsonschema.ValidationError {
	for len(mismatch.Causes) > 0 {
		mismatch = slices.MinFunc(mismatch.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	return mismatch
}

// wordFault leaves out the place of a fault in the whole document, which the library gives as empty.
func wordFault(fault *jsonschema.ValidationError) string {
	return strings.TrimPrefix(fault.Error(), "at '': ")
}

// readForSchema takes valid JSON. The schema library's own reader gives the same, more slowly.
func readForSchema(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(messages.ReplaceLoneSurrogates(text)))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	return document, checkNumbers(document)
}

// checkNumbers refuses numbers such as 1e999999, which the library would work out digit by digit.
func checkNumbers(value any) error {
	switch value := value.(type) {
	case json.Number:
		exponent := 0
		if e := strings.IndexAny(string(value), "eE"); e >= 0 {
			// Out of range, Atoi gives the nearest int, which is refused below.
			exponent, _ = strconv.Atoi(string(value[e+1:]))
		}
		if limit := messages.MaxSchemaDigits; len(value) > limit || exponent > limit || exponent < -limit {
			return fmt.Errorf("a number has more than %d digits, which is too many to check against a schema", limit)
		}
	case []any:
		for _, item := range value {
			if err := checkNumbers(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, item := range value {
			if err := checkNumbers(item); err != nil {
				return err
			}
		}
	}
	return nil
}
