package input

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/indexvalue"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
)

// WhereFlag picks groups by the indexes of their service.
type WhereFlag struct {
	Where []indexValue `sep:"none" placeholder:"INDEX=VALUE" predictor:"index" help:"Groups whose state has this at an index: a number, true, false or else text; may be repeated."`
}

// indexValue is one --where.
type indexValue struct {
	index string
	value messages.JSON
}

func (v *indexValue) UnmarshalText(text []byte) error {
	index, value, _ := strings.Cut(string(text), "=")
	if index == "" || value == "" {
		return errors.New(`needs an index and a value, as in plan=gold; empty text is written ""`)
	}
	v.index = index
	var err error
	v.value, err = indexvalue.Parse(value)
	return err
}

// Check refuses two values for one index.
func (f *WhereFlag) Check() error {
	if len(f.Values()) < len(f.Where) {
		return errors.New("--where names an index twice, and a state has only one value there")
	}
	return nil
}

// Values returns the wanted value by the name of its index.
func (f *WhereFlag) Values() map[string]messages.JSON {
	values := map[string]messages.JSON{}
	for _, given := range f.Where {
		values[given.index] = given.value
	}
	return values
}

// Hint follows an empty result, since text such as a postal code reads as a number.
func (f *WhereFlag) Hint() string {
	for _, given := range f.Where {
		if given.value.Kind() != '"' {
			asText := shell.Flag("--where", fmt.Sprintf("%s=%q", given.index, string(given.value)))
			return fmt.Sprintf(" If the states have %s as text, give %s.", string(given.value), asText)
		}
	}
	return ""
}
