// Package docs holds no code. Its tests keep the manual true: links resolve, the files,
// tests and Go names that a page gives exist, and each Go snippet is part of a file that compiles.
package docs
