package docs_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// commands returns the page's code spans and the lines of its blocks, other than Go.
func (p page) commands() []string {
	found := captures(codeSpan, p.prose)
	for _, b := range p.blocks {
		if b.language != "go" {
			found = append(found, strings.Split(b.text, "\n")...)
		}
	}
	return found
}

func TestNamedFilesExist(t *testing.T) {
	names := filesAndFolders(t)
	pathLike := regexp.MustCompile(`^[\w.-]+(/[\w.-]+)*$`)
	for _, p := range pages(t) {
		for _, word := range strings.Fields(strings.Join(p.commands(), " ")) {
			word = strings.TrimPrefix(word, "./")
			top, _, nested := strings.Cut(word, "/")
			_, err := fs.Stat(repo, top)
			if ours := nested && err == nil || path.Ext(word) == ".go"; !ours || !pathLike.MatchString(word) {
				continue
			}
			// A page about one package may leave out that package's folder.
			if !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix("/"+name, "/"+word) }) {
				t.Errorf("%s names %s, which does not exist", p.name, word)
			}
		}
	}
}

func TestNamedTestsExist(t *testing.T) {
	var (
		declaration = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w+)`)
		mention     = regexp.MustCompile(`^((?:Test|Fuzz|Benchmark)[A-Z]\w*)(…?)$`)
		linked      = regexp.MustCompile("\\[`(Test\\w+)`\\]\\(([^)]+)\\)")
		folder      = regexp.MustCompile(`^go test .*?\./([\w/]+)`)
		pattern     = regexp.MustCompile(`-(?:run|bench|fuzz) '?([\w|]+)`)
	)
	files := goFiles(t)
	var all []string
	inFolder := map[string][]string{}
	for name, text := range files {
		if strings.HasSuffix(name, "_test.go") {
			tests := captures(declaration, text)
			all, inFolder[path.Dir(name)] = append(all, tests...), append(inFolder[path.Dir(name)], tests...)
		}
	}
	for _, p := range pages(t) {
		for _, m := range linked.FindAllStringSubmatch(p.prose, -1) {
			if !strings.Contains(files[path.Join(path.Dir(p.name), m[2])], "func "+m[1]+"(") {
				t.Errorf("%s: %s is not in %s", p.name, m[1], m[2])
			}
		}
		for _, code := range p.commands() {
			if m := mention.FindStringSubmatch(code); m != nil {
				matches := func(test string) bool { return test == m[1] || m[2] != "" && strings.HasPrefix(test, m[1]) }
				if !slices.ContainsFunc(all, matches) {
					t.Errorf("%s names %s, which does not exist", p.name, code)
				}
			}
			for _, dir := range captures(folder, code) {
				for part := range strings.SplitSeq(strings.Join(captures(pattern, code), "|"), "|") {
					if !slices.ContainsFunc(inFolder[dir], func(test string) bool { return strings.Contains(test, part) }) {
						t.Errorf("%s: in %q, no test matches %q", p.name, code, part)
					}
				}
			}
		}
	}
}
