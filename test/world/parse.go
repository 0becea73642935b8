package world

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Load reads the world file at path.
func Load(path string) (*World, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the world file: %w", err)
	}
	w, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("world file %s:\n%w", path, err)
	}
	return w, nil
}

// Parse reads a world file and completes it.
func Parse(data []byte) (*World, error) {
	// Text copied from a web page brings no-break spaces, which YAML does not take for spaces.
	root, err := onlyDocument(bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" ")))
	if err != nil {
		return nil, err
	}
	w := &World{}
	var d decoder
	d.decode(root, reflect.ValueOf(w).Elem(), nil)
	if err := errors.Join(d.mistakes...); err != nil {
		return nil, err
	}
	if err := w.Complete(); err != nil {
		return nil, err
	}
	return w, nil
}

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; a world needs at least pools")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && bytes.Contains(data, []byte("\n\t")):
			return nil, fmt.Errorf("%w; YAML is indented with spaces, not tabs", err)
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; a file holds one world", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// decoder fills a value from YAML by its json tags. The libraries' own decoders stop at the
// first mistake, cannot say which list entry holds it, and read a node named "no" as false.
type decoder struct {
	mistakes []error
	// merging holds the mappings whose "<<" key is being followed.
	merging []*yaml.Node
}

func (d *decoder) reject(node *yaml.Node, path *field.Path, format string, args ...any) {
	where := fmt.Sprintf("line %d", node.Line)
	if path != nil {
		where = fmt.Sprintf("%s (%s)", path, where)
	}
	d.mistakes = append(d.mistakes, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path *field.Path) {
	node = resolve(node)
	if isNull(node) {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	_, parsesItself := reflect.TypeAssert[json.Unmarshaler](into.Addr())
	switch kind := into.Kind(); {
	case into.Type() == reflect.TypeFor[runtime.RawExtension]():
		d.decodeRaw(node, into, path)
	case parsesItself:
		d.decodeScalar(node, into, path)
	case kind == reflect.Struct:
		d.decodeStruct(node, into, path)
	case kind == reflect.Map:
		d.decodeMap(node, into, path)
	case kind == reflect.Slice:
		d.decodeList(node, into, path)
	default:
		d.decodeScalar(node, into, path)
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, path *field.Path) {
	fields := fieldsByName(into)
	for _, e := range d.entries(node, path) {
		target, known := fields[e.name]
		if !known {
			d.reject(e.key, path.Child(e.name), "unknown field; %s", suggest(e.name, slices.Sorted(maps.Keys(fields))))
			continue
		}
		d.decode(e.value, target, path.Child(e.name))
		// Left alone, a forgotten value or a written zero would turn into the default.
		if kind := target.Kind(); isNull(resolve(e.value)) && kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice {
			d.reject(e.key, path.Child(e.name), "has no value; give it one, or leave the field out")
		}
		if size, ok := reflect.TypeAssert[Bytes](target); ok && size == 0 && strings.HasPrefix(e.value.Value, "0") {
			d.reject(e.value, path.Child(e.name), "must be more than 0")
		}
	}
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, path *field.Path) {
	for _, e := range d.entries(node, path) {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(e.value, value, path.Key(e.name))
		into.SetMapIndex(reflect.ValueOf(e.name).Convert(into.Type().Key()), value)
	}
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, path *field.Path) {
	if node.Kind != yaml.SequenceNode {
		d.reject(node, path, "must be a list, such as [a, b]")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(item, into.Index(i), path.Index(i))
	}
}

// decodeRaw keeps an embedded object as JSON.
func (d *decoder) decodeRaw(node *yaml.Node, into reflect.Value, path *field.Path) {
	var object map[string]any
	err := node.Decode(&object)
	raw, jsonErr := json.Marshal(object)
	if err != nil || jsonErr != nil {
		d.reject(node, path, "must be an object")
		return
	}
	into.Set(reflect.ValueOf(runtime.RawExtension{Raw: raw}))
}

func (d *decoder) decodeScalar(node *yaml.Node, into reflect.Value, path *field.Path) {
	if node.Kind != yaml.ScalarNode {
		d.reject(node, path, "must be a single value")
		return
	}
	text := strings.TrimSpace(node.Value)
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: text}
	target := into.Addr().Interface()
	parser, parsesItself := target.(json.Unmarshaler)
	switch {
	case parsesItself:
		if err := unmarshalText(parser, text); err != nil {
			d.reject(node, path, "%v", err)
		}
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		if unquoted.Decode(target) != nil {
			d.reject(node, path, "%q is neither true nor false", text)
		}
	default:
		if json.Unmarshal([]byte(text), target) != nil {
			d.reject(node, path, "%q is not a whole number", text)
		}
	}
}

// unmarshalText offers a number as a number first, which a count-or-percentage tells apart from text.
func unmarshalText(parser json.Unmarshaler, text string) error {
	if _, err := strconv.Atoi(text); err == nil && parser.UnmarshalJSON([]byte(text)) == nil {
		return nil
	}
	quoted, err := json.Marshal(text)
	if err != nil {
		return err
	}
	return parser.UnmarshalJSON(quoted)
}

type entry struct {
	name       string
	key, value *yaml.Node
}

func (d *decoder) entries(node *yaml.Node, path *field.Path) []entry {
	if node.Kind != yaml.MappingNode {
		d.reject(node, path, "must be a mapping of the form KEY: VALUE")
		return nil
	}
	if slices.Contains(d.merging, node) {
		d.reject(node, path, "is merged into itself")
		return nil
	}
	var entries, merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			d.merging = append(d.merging, node)
			merged = append(merged, d.entries(resolve(pair[1]), path)...)
			d.merging = d.merging[:len(d.merging)-1]
			continue
		}
		e := entry{name: strings.TrimSpace(pair[0].Value), key: pair[0], value: pair[1]}
		if earlier := find(entries, func(other *entry) bool { return other.name == e.name }); earlier != nil {
			d.reject(e.key, path.Child(e.name), "already given on line %d", earlier.key.Line)
			continue
		}
		entries = append(entries, e)
	}
	for _, e := range merged {
		if !slices.ContainsFunc(entries, func(other entry) bool { return other.name == e.name }) {
			entries = append(entries, e)
		}
	}
	return entries
}

func fieldsByName(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for i := range value.NumField() {
		f := value.Type().Field(i)
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = value.Field(i)
		} else if f.Anonymous {
			maps.Copy(fields, fieldsByName(value.Field(i)))
		}
	}
	return fields
}

func suggest(name string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace(name)
	for _, candidate := range known {
		if strings.EqualFold(strings.TrimSuffix(candidate, "s"), strings.TrimSuffix(plain, "s")) {
			return "did you mean " + candidate + "?"
		}
	}
	return "the fields here are " + strings.Join(known, ", ")
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
