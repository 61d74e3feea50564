// Code generated as a test case. DO NOT EDIT.

package directive

import "lib"

func generated() { lib.Must() }
