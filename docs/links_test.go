package docs_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns those that GitHub gives the page's headings.
func (p page) anchors() []string {
	headings := captures(heading, p.prose)
	for i, text := range headings {
		headings[i] = strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(text), ""), " ", "-")
	}
	return headings
}

func TestLinksResolve(t *testing.T) {
	anchors := map[string][]string{}
	all := pages(t)
	for _, p := range all {
		anchors[p.name] = p.anchors()
	}
	for _, p := range all {
		for _, target := range captures(linkTarget, p.prose) {
			if strings.Contains(target, "://") {
				continue
			}
			relative, anchor, hasAnchor := strings.Cut(target, "#")
			name := p.name
			if relative != "" {
				name = path.Join(path.Dir(p.name), relative)
			}
			if _, err := fs.Stat(repo, name); err != nil {
				t.Errorf("%s links to %s: %v", p.name, target, err)
			} else if hasAnchor && !slices.Contains(anchors[name], anchor) {
				t.Errorf("%s links to %s, which has no such heading", p.name, target)
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	listed := captures(linkTarget, readPage(t, "README.md").prose)
	for _, p := range pages(t) {
		if p.name != "README.md" && !slices.Contains(listed, p.name) {
			t.Errorf("README.md has no link to %s", p.name)
		}
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	pageName := regexp.MustCompile(`(docs/[\w-]+\.md)`)
	for file, text := range goFiles(t) {
		for _, name := range captures(pageName, text) {
			if _, err := fs.Stat(repo, name); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}
