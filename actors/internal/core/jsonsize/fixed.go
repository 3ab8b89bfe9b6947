package jsonsize

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// fixedBytes returns the most that a struct takes as an item of a JSON list, with every field present and every
// number at its longest. Strings, lists, maps and raw values count as empty. The fields named in except are left out.
func fixedBytes[T any](except ...string) int {
	return len("{},") + fieldsBytes(reflect.TypeFor[T](), except)
}

func fieldsBytes(t reflect.Type, except []string) (size int) {
	for field := range t.Fields() {
		fieldType := field.Type
		if fieldType.Kind() == reflect.Pointer {
			fieldType = fieldType.Elem()
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case !field.IsExported(), name == "-", slices.Contains(except, field.Name):
		case field.Anonymous && name == "":
			size += fieldsBytes(fieldType, except)
		case name == "":
			panic("the field " + field.Name + " of " + t.String() + " has no JSON name")
		default:
			size += len(name) + len(`"":,`) + valueBytes(fieldType)
		}
	}
	return size
}

func valueBytes(t reflect.Type) int {
	switch t {
	case reflect.TypeFor[time.Time]():
		return messages.QuotedSize(time.RFC3339Nano)
	case reflect.TypeFor[messages.Duration]():
		return messages.QuotedSize(time.Duration(math.MinInt64).String())
	case reflect.TypeFor[messages.JSON]():
		return len("null")
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return len(strconv.FormatInt(math.MinInt64>>(64-t.Bits()), 10))
	case zero.CanUint():
		return len(strconv.FormatUint(math.MaxUint64>>(64-t.Bits()), 10))
	case t.Kind() == reflect.Bool:
		return len("false")
	case t.Kind() == reflect.String, t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		return len(`""`)
	case t.Kind() == reflect.Struct:
		return len("{}") + fieldsBytes(t, nil)
	default:
		panic("the size of a " + t.String() + " as JSON is not known")
	}
}
