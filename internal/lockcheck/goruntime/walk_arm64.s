//go:build gc && !lockorder_portable

#include "textflag.h"

// This follows walk_amd64.s, with the frame in R0 and its bounds in R1 and R2.

#define BOUNDS \
	MOVD 0(g), R1; \
	MOVD 8(g), R2; \
	SUB  R1, R2;   \
	SUB  $16, R2

#define UP \
	MOVD (R0), R0;   \
	SUB  R1, R0, R3; \
	CMP  R2, R3;     \
	BHI  done

#define SAVE \
	MOVD   8(R0), R3; \
	MOVD.P R3, 8(R4)

#define SITE SAVE; UP; SAVE; UP; SAVE; UP; SAVE

// func self() unsafe.Pointer
TEXT ·self(SB), NOSPLIT|NOFRAME, $0-8
	MOVD g, ret+0(FP)
	RET

// func here(site *Site) unsafe.Pointer
TEXT ·here(SB), NOSPLIT|NOFRAME, $0-16
	MOVD g, ret+8(FP)
	BOUNDS
	MOVD site+0(FP), R4
	MOVD R29, R0
	SITE

done:
	RET

// func above(site *Site) unsafe.Pointer
TEXT ·above(SB), NOSPLIT|NOFRAME, $0-16
	MOVD g, ret+8(FP)
	BOUNDS
	MOVD site+0(FP), R4
	MOVD R29, R0
	UP
	SITE

done:
	RET

// func walk(pcs *uintptr, n int)
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-16
	BOUNDS
	MOVD pcs+0(FP), R4
	MOVD n+8(FP), R5
	MOVD R29, R0

next:
	CBZ R5, done
	SUB $1, R5
	SAVE
	UP
	B   next

done:
	RET
