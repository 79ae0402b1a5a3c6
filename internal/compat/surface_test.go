package compat

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// A surface is all that a program can rely on in a package, one fact to a line.
// The lines are such that a change which can break a program removes or alters one,
// and any other only adds. As in Go's own promise, a struct may gain fields.
type surface struct {
	pkg   *types.Package
	lines []string
	// mentioned holds the package of every named type in the lines, and hidden those types that are not exported.
	mentioned map[*types.Package]bool
	hidden    []string
}

func surfaceOf(pkg *types.Package) *surface {
	s := &surface{pkg: pkg, mentioned: map[*types.Package]bool{}}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			s.add("const %s %s = %s", name, s.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			s.add("var %s %s", name, s.spell(object.Type()))
		case *types.Func:
			s.add("func %s%s%s", name, s.typeParams(object.Signature().TypeParams()), s.signature(object.Signature()))
		case *types.TypeName:
			s.addType(object)
		}
	}
	return s
}

func (s *surface) add(format string, args ...any) {
	path, _ := local(s.pkg.Path())
	s.lines = append(s.lines, path+": "+fmt.Sprintf(format, args...))
}

func (s *surface) addType(object *types.TypeName) {
	name := object.Name()
	if alias, ok := object.Type().(*types.Alias); ok {
		s.add("type %s%s = %s", name, s.typeParams(alias.TypeParams()), s.spell(alias))
		return
	}
	named := object.Type().(*types.Named)
	declared := name + s.typeParams(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		s.add("type %s struct", declared)
		if s.addFields(name, underlying) > 0 && types.Comparable(named) {
			s.add("type %s is comparable", name)
		}
	case *types.Interface:
		s.add("type %s %s", declared, s.interfaceBody(underlying))
	default:
		s.add("type %s %s", declared, s.spell(underlying))
	}
	// A value's methods are a pointer's too, so moving one to the value only adds a line.
	for receiver, t := range map[string]types.Type{name: named, "*" + name: types.NewPointer(named)} {
		for method := range types.NewMethodSet(t).Methods() {
			if f := method.Obj().(*types.Func); f.Exported() {
				s.add("type %s method (%s) %s%s", name, receiver, f.Name(), s.signature(f.Signature()))
			}
		}
	}
}

// addFields returns how many fields it added. They include those of an embedded struct that has no line of its own.
func (s *surface) addFields(name string, fields *types.Struct) (n int) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Exported() {
			n++
			s.add("type %s field %s %s", name, field.Name(), s.spell(field.Type()))
			if field.Embedded() {
				s.add("type %s field %s is embedded", name, field.Name())
			}
			if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" && key != "-" {
				s.add("type %s field %s has JSON key %s", name, field.Name(), key)
			}
		} else if field.Embedded() {
			t := field.Type()
			if pointer, ok := t.(*types.Pointer); ok {
				t = pointer.Elem()
			}
			if inner, ok := t.Underlying().(*types.Struct); ok {
				n += s.addFields(name, inner)
			}
		}
	}
	return n
}

// interfaceBody lists every method that a program's own type must have, so that
// a new one alters it. No program can implement a sealed interface, which may grow.
func (s *surface) interfaceBody(t *types.Interface) string {
	var parts []string
	for method := range t.Methods() {
		if !method.Exported() {
			return "interface, sealed"
		}
		parts = append(parts, method.Name()+s.signature(method.Signature()))
	}
	if !t.IsMethodSet() {
		for embedded := range t.EmbeddedTypes() {
			parts = append(parts, s.spell(embedded))
		}
	}
	return "interface{" + strings.Join(parts, "; ") + "}"
}

func (s *surface) typeParams(list *types.TypeParamList) string {
	var params []string
	for param := range list.TypeParams() {
		params = append(params, s.spell(param)+" "+s.spell(param.Constraint()))
	}
	return enclose("[", params, "]")
}

func (s *surface) signature(f *types.Signature) string {
	var params, results []string
	for param := range f.Params().Variables() {
		params = append(params, s.spell(param.Type()))
	}
	if last := len(params) - 1; f.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	for result := range f.Results().Variables() {
		results = append(results, s.spell(result.Type()))
	}
	if len(results) == 1 {
		return "(" + strings.Join(params, ", ") + ") " + results[0]
	}
	return "(" + strings.Join(params, ", ") + ")" + enclose(" (", results, ")")
}

// spell writes a type without what is free to change: aliases, and the names of parameters and of type parameters.
func (s *surface) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Named:
		var args []string
		for arg := range t.TypeArgs().Types() {
			args = append(args, s.spell(arg))
		}
		return s.qualify(t.Obj()) + enclose("[", args, "]")
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + s.spell(t.Elem())
	case *types.Signature:
		return "func" + s.signature(t)
	case *types.Interface:
		return s.interfaceBody(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+s.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			if terms = append(terms, s.spell(term.Type())); term.Tilde() {
				terms[len(terms)-1] = "~" + terms[len(terms)-1]
			}
		}
		slices.Sort(terms)
		return strings.Join(terms, " | ")
	default:
		panic(fmt.Sprintf("no spelling for a %T", t))
	}
}

func (s *surface) qualify(object *types.TypeName) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	if s.mentioned[object.Pkg()] = true; !object.Exported() {
		s.hidden = append(s.hidden, object.Name())
	}
	if object.Pkg() == s.pkg {
		return object.Name()
	}
	path, _ := local(object.Pkg().Path())
	return path + "." + object.Name()
}

// enclose returns nothing for no items.
func enclose(left string, items []string, right string) string {
	if len(items) == 0 {
		return ""
	}
	return left + strings.Join(items, ", ") + right
}
