//go:build gc && !lockorder_portable

#include "textflag.h"

// func walk(pcs *uintptr, n, skip int) uintptr
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ (TLS), AX
	MOVQ AX, ret+24(FP)
	MOVQ 8(AX), R8      // the top of the stack; cgo relies on this offset too
	SUBQ $16, R8
	MOVQ pcs+0(FP), DI
	MOVQ n+8(FP), CX
	MOVQ skip+16(FP), DX
	NEGQ DX             // the index into pcs
	MOVQ BP, AX
	MOVQ SP, BX         // each frame lies above the one before

next:
	CMPQ  DX, CX
	JGE   done
	CMPQ  AX, BX
	JLS   done
	CMPQ  AX, R8
	JHI   done
	TESTQ DX, DX
	JS    skipped
	MOVQ  8(AX), SI
	MOVQ  SI, (DI)(DX*8)

skipped:
	MOVQ AX, BX
	MOVQ (AX), AX
	INCQ DX
	JMP  next

done:
	RET
