package tss

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
)

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	want := setKeys(t, new(Keys), oldKey, newKey).load()
	plain := oldKey + "\n" + newKey + "\n"
	for name, text := range map[string]string{
		"upper case":    strings.ToUpper(plain),
		"Notepad":       "\ufeff" + oldKey + "\r\n" + newKey + "\r\n",
		"PowerShell":    "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"CR only":       oldKey + "\r" + newKey,
		"comments":      "# spring\n\n  " + oldKey + "\t# seals\n" + newKey + "#next\n\n",
		"joined by cat": "\ufeff" + oldKey + "\n\ufeff" + newKey + "\n",
	} {
		got := setKeys(t, new(Keys), text).load()
		if len(got) != 2 || got[0].sdi != want[0].sdi || got[1].sdi != want[1].sdi {
			t.Errorf("%s: other keys were read", name)
		}
	}
}

// twins returns two keys with one fingerprint.
func twins(t *testing.T) string {
	seen := map[sdi]string{}
	for i := 0; ; i++ {
		key := fmt.Sprintf("%064x", i)
		id := setKeys(t, new(Keys), key).load()[0].sdi
		if other, found := seen[id]; found {
			return other + "\n" + key
		}
		seen[id] = key
	}
}

func TestABadKeyFileChangesNothing(t *testing.T) {
	keys := setKeys(t, new(Keys), newKey)
	before := keys.list.Load()
	for text, want := range map[string]string{
		"":                             "no key",
		"# " + oldKey:                  "no key",
		"\x00" + oldKey:                "not a text file",
		"\n" + oldKey[1:]:              "line 2: the key has 63 hexadecimal digits, want 64",
		oldKey + oldKey:                "line 1: the key has 128",
		"0x" + oldKey:                  "line 1: character 2 ",
		oldKey + " " + newKey:          "line 1: character 65 ",
		oldKey + "\nkey=" + oldKey:     "line 2: character 1 ",
		strings.Repeat(oldKey+"\n", 3): "line 3: a third key",
		twins(t):                       "line 2: the two keys have the same fingerprint",
	} {
		err := keys.Set([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "a1") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
		if keys.list.Load() != before {
			t.Fatalf("%q changed the keys", text)
		}
	}
}

// What prints is the same for any key, but for the address of the list, which is kept the same here.
func TestKeysNeverPrint(t *testing.T) {
	type public Keys
	keys := setKeys(t, new(Keys), oldKey)
	list := keys.list.Load()
	views := []any{keys, (*public)(keys), struct{ keys *public }{(*public)(keys)}, []*Keys{keys}}
	show := func() string {
		var out strings.Builder
		noTime := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		}}
		for _, view := range views {
			for _, verb := range strings.Fields("%v %+v %#v %s %q %x %X %d %b %c %p") {
				fmt.Fprintf(&out, verb+"\n", view)
			}
			if err := json.NewEncoder(&out).Encode(view); err != nil {
				t.Fatal(err)
			}
			slog.New(slog.NewTextHandler(&out, noTime)).Info("", "keys", view)
			slog.New(slog.NewJSONHandler(&out, noTime)).Info("", "keys", view)
		}
		return out.String()
	}
	first := show()
	*(*list)[0] = *setKeys(t, new(Keys), newKey).load()[0]
	if second := show(); first != second {
		t.Errorf("the output depends on the key:\n%s\nand\n%s", first, second)
	}
}

func TestRotationBesideTraffic(t *testing.T) {
	keys := setKeys(t, new(Keys), oldKey, newKey)
	from, to := New(keys, rand.New(rand.NewPCG(1, 0))), New(keys, rand.New(rand.NewPCG(2, 0)))
	var rotating sync.WaitGroup
	defer rotating.Wait()
	rotating.Go(func() {
		for i := range 1000 {
			if err := keys.Set([]byte([]string{oldKey + "\n" + newKey, newKey + "\n" + oldKey}[i%2])); err != nil {
				t.Error(err)
			}
		}
	})
	for range 2000 {
		expect(t, to, seal(from, message), nil)
	}
}

func FuzzKeyFile(f *testing.F) {
	f.Add("\ufeff" + oldKey + " # one\r\n" + newKey)
	f.Fuzz(func(t *testing.T, text string) {
		var keys Keys
		if err := keys.Set([]byte(text)); (err == nil) != (len(keys.load()) > 0) || len(keys.load()) > 2 {
			t.Errorf("%d keys, error %v", len(keys.load()), err)
		}
	})
}
