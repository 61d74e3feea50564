// Package bench measures Sexton beside the libraries it can replace. It is a
// module of its own so that they stay out of Sexton's requirements.
package bench
