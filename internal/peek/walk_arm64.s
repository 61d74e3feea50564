//go:build gc && !lockorder_portable

#include "textflag.h"

// func walk(pcs *uintptr, n, skip int) uintptr
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-32
	MOVD g, R0
	MOVD R0, ret+24(FP)
	MOVD 8(R0), R6      // the top of the stack; cgo relies on this offset too
	SUB  $16, R6
	MOVD pcs+0(FP), R4
	MOVD n+8(FP), R2
	MOVD skip+16(FP), R3
	NEG  R3, R3         // the index into pcs
	MOVD (R0), R1       // each frame lies above the one before
	MOVD R29, R0

next:
	CMP  R2, R3
	BGE  done
	CMP  R1, R0
	BLS  done
	CMP  R6, R0
	BHI  done
	TBNZ $63, R3, skipped
	MOVD 8(R0), R5
	MOVD R5, (R4)(R3<<3)

skipped:
	MOVD R0, R1
	MOVD (R0), R0
	ADD  $1, R3
	B    next

done:
	RET
