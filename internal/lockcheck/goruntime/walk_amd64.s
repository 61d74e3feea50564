//go:build gc && !lockorder_portable

#include "textflag.h"

// A frame pointer points at the one before it, which the return address follows.
// The record of a goroutine starts with the bounds of its stack, as cgo too
// assumes.

// BOUNDS sets BX to minus the first of the addresses at which a frame can lie, and
// CX to their span, given the goroutine in AX.
#define BOUNDS \
	MOVQ 0(AX), BX; \
	MOVQ 8(AX), CX; \
	NEGQ BX;        \
	LEAQ -16(CX)(BX*1), CX

// UP moves AX to the frame before, or goes to done if there is none.
#define UP \
	MOVQ (AX), AX;       \
	LEAQ (AX)(BX*1), DX; \
	CMPQ DX, CX;         \
	JHI  done

#define SAVE(offset) \
	MOVQ 8(AX), DX; \
	MOVQ DX, offset(DI)

#define SITE SAVE(0); UP; SAVE(8); UP; SAVE(16); UP; SAVE(24)

// func self() unsafe.Pointer
TEXT ·self(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

// func here(site *Site) unsafe.Pointer
TEXT ·here(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ (TLS), AX
	MOVQ AX, ret+8(FP)
	BOUNDS
	MOVQ site+0(FP), DI
	MOVQ BP, AX
	SITE

done:
	RET

// func above(site *Site) unsafe.Pointer
TEXT ·above(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ (TLS), AX
	MOVQ AX, ret+8(FP)
	BOUNDS
	MOVQ site+0(FP), DI
	MOVQ BP, AX
	UP
	SITE

done:
	RET

// func walk(pcs *uintptr, n int)
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ (TLS), AX
	BOUNDS
	MOVQ pcs+0(FP), DI
	MOVQ n+8(FP), SI
	MOVQ BP, AX

next:
	DECQ SI
	JS   done
	SAVE(0)
	ADDQ $8, DI
	UP
	JMP  next

done:
	RET
