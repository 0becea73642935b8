package kube

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
)

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// merge applies a JSON merge patch (RFC 7386) to a typed value in place. It decodes only what the patch names,
// where the usual way encodes and decodes the whole object twice.
func merge(target reflect.Value, patch json.RawMessage) error {
	patch = bytes.TrimSpace(patch)
	if isNull(patch) {
		target.SetZero()
		return nil
	}
	if target.Kind() == reflect.Pointer {
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return merge(target.Elem(), patch)
	}
	hasMembers := target.Kind() == reflect.Struct || target.Kind() == reflect.Map
	if !hasMembers || !bytes.HasPrefix(patch, []byte("{")) || target.Addr().Type().Implements(unmarshaler) {
		target.SetZero()
		return json.Unmarshal(patch, target.Addr().Interface())
	}

	var members map[string]json.RawMessage
	if err := json.Unmarshal(patch, &members); err != nil {
		return err
	}
	for name, member := range members {
		if err := mergeMember(target, name, member); err != nil {
			return err
		}
	}
	if target.Kind() == reflect.Map && target.Len() == 0 {
		target.SetZero()
	}
	return nil
}

func mergeMember(target reflect.Value, name string, patch json.RawMessage) error {
	if target.Kind() == reflect.Struct {
		// The API server drops unknown fields too.
		if field := fieldNamed(target, name); field.IsValid() {
			return merge(field, patch)
		}
		return nil
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	key := reflect.ValueOf(name).Convert(target.Type().Key())
	if isNull(patch) {
		target.SetMapIndex(key, reflect.Value{})
		return nil
	}
	value := reflect.New(target.Type().Elem()).Elem()
	if current := target.MapIndex(key); current.IsValid() {
		value.Set(current)
	}
	err := merge(value, patch)
	target.SetMapIndex(key, value)
	return err
}

// fieldNamed returns the field with that JSON name, looking into inlined structs, or the zero Value.
func fieldNamed(object reflect.Value, name string) reflect.Value {
	for i := range object.NumField() {
		field := object.Type().Field(i)
		switch tagged, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case tagged == name:
			return object.Field(i)
		case tagged == "" && field.Anonymous:
			if inner := fieldNamed(object.Field(i), name); inner.IsValid() {
				return inner
			}
		}
	}
	return reflect.Value{}
}

func isNull(patch json.RawMessage) bool {
	return string(patch) == "null"
}
