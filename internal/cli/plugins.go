package cli

import "github.com/alecthomas/kong"

var plugins []func() any

// AddPlugin lets a public package give the taprdma command more commands without
// exporting them. Its init passes a function that returns a pointer to a new kong grammar.
func AddPlugin(newGrammar func() any) { plugins = append(plugins, newGrammar) }

// Plugins returns a new grammar of each plugin.
func Plugins() (grammars kong.Plugins) {
	for _, newGrammar := range plugins {
		grammars = append(grammars, newGrammar())
	}
	return grammars
}
