package localec2

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// rules passes calls to moto, and adds lag, client tokens for instances, and the
// rule that an attached interface is in use.
type rules struct {
	moto      string
	transport http.Transport

	knownFrom   map[string]time.Time // by resource
	attached    map[string]string    // by interface, its instance
	launches    map[string]launch    // by client token
	terminating []termination
	tagged      tagIndex
}

type launch struct {
	parameters string
	answer     answer
}

// A termination has been acknowledged, and not yet given to moto.
type termination struct {
	at     time.Time
	call   Call
	header http.Header
}

func newRules(moto string) *rules {
	return &rules{
		moto: moto, transport: http.Transport{DisableKeepAlives: true}, tagged: make(tagIndex),
		knownFrom: make(map[string]time.Time), attached: make(map[string]string), launches: make(map[string]launch),
	}
}

func (r *rules) answer(call Call, header http.Header, faults Faults) answer {
	now := time.Now()
	r.terminating = slices.DeleteFunc(r.terminating, func(t termination) bool {
		return !t.at.After(now) && r.terminate(t.call, t.header).ok()
	})
	unknown := func(id string) bool { return faults.Lag > 0 && now.Before(r.knownFrom[id]) }

	vm := call.Get("InstanceId.1")
	nic := call.Get("NetworkInterfaceId") + call.Get("NetworkInterfaceId.1") + call.Get("NetworkInterface.1.NetworkInterfaceId")
	switch {
	case unknown(vm):
		return refusal(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+vm+"' does not exist")
	case unknown(nic):
		return refusal(http.StatusBadRequest, "InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '"+nic+"' does not exist")
	}

	switch call.Action() {
	case "CreateNetworkInterface":
		a := r.forward(call, header)
		if a.ok() {
			nic = a.element("networkInterfaceId")
			r.knownFrom[nic] = now.Add(faults.Lag)
			r.tagged.add(call, nic)
		}
		return a
	case "RunInstances":
		return r.launch(call, header, nic, now.Add(faults.Lag))
	case "DeleteNetworkInterface":
		if r.attached[nic] != "" {
			return inUse(nic)
		}
	case "TerminateInstances":
		if _, exists := r.knownFrom[vm]; !exists || faults.Lag == 0 {
			return r.terminate(call, header)
		}
		r.terminating = append(r.terminating, termination{now.Add(faults.Lag), call, header.Clone()})
		return answer{http.StatusOK, "<TerminateInstancesResponse/>"}
	case "DescribeInstances":
		if faults.PageSize > 0 && vm == "" {
			call.Set("MaxResults", strconv.Itoa(faults.PageSize))
		}
		r.tagged.narrow(call, "instance-id")
		return r.forward(call, header).without("instanceId", func(id string) bool { return unknown(id) || vm == "" && id == faults.Unlisted })
	case "DescribeNetworkInterfaces":
		r.tagged.narrow(call, "network-interface-id")
		return r.forward(call, header).without("networkInterfaceId", func(id string) bool { return unknown(id) || nic == "" && id == faults.Unlisted })
	}
	return r.forward(call, header)
}

func (r *rules) launch(call Call, header http.Header, nic string, knownFrom time.Time) answer {
	token, parameters := call.Get("ClientToken"), call.Encode()
	earlier, repeated := r.launches[token]
	switch {
	case repeated && earlier.parameters == parameters:
		return earlier.answer
	case repeated:
		return refusal(http.StatusBadRequest, "IdempotentParameterMismatch", "The client token was used with other arguments")
	case strings.Trim(strings.TrimPrefix(call.Get("ImageId"), "ami-"), "0123456789abcdef") != "":
		return refusal(http.StatusBadRequest, "InvalidAMIID.Malformed", "Invalid id")
	case r.attached[nic] != "":
		return inUse(nic)
	}
	a := r.forward(call, header)
	if a.ok() {
		vm := a.element("instanceId")
		r.launches[token], r.knownFrom[vm] = launch{parameters, a}, knownFrom
		r.tagged.add(call, vm)
		if nic != "" {
			r.attached[nic] = vm
		}
	}
	return a
}

func (r *rules) terminate(call Call, header http.Header) answer {
	a := r.forward(call, header)
	for nic, vm := range r.attached {
		if a.ok() && vm == call.Get("InstanceId.1") {
			delete(r.attached, nic)
		}
	}
	return a
}

func inUse(nic string) answer {
	return refusal(http.StatusBadRequest, "InvalidNetworkInterface.InUse", "Interface: ["+nic+"] in use.")
}

// forward takes no context: as at EC2, a call that has begun outlives its caller.
func (r *rules) forward(call Call, header http.Header) answer {
	request, err := http.NewRequest(http.MethodPost, r.moto, strings.NewReader(call.Encode()))
	if err != nil {
		return answer{http.StatusBadGateway, err.Error()}
	}
	request.Header = header // moto finds the service and the region in the signature
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return answer{http.StatusBadGateway, err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{http.StatusBadGateway, err.Error()}
	}
	return answer{response.StatusCode, string(body)}
}
