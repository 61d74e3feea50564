// Package project has no code. Its tests check the repository as a whole: what
// its packages import, and that its documents work.
package project
