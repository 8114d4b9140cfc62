package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/edge"
	"github.com/rendergate/rendergate/internal/frontend/gate"
	"github.com/rendergate/rendergate/internal/policy/access"
)

// entrance decides who a request comes from, and whether it may come in.
type entrance struct {
	gate    *gate.Gate
	hosts   []string
	signed  signedURLs
	origins http.CrossOriginProtection
}

// enter finds the caller and applies the edge limits. A caller who is turned
// away still counts against those of its address and of the server.
func (e *entrance) enter(c *call, rt *route) *domain.Reason {
	why := e.identify(c, rt)
	if rt.open && why != nil && why.Code == api.CodeUnauthorized && c.header("Authorization") == "" {
		why = nil
	}
	if why == nil && rt.admin && !c.caller.Admin {
		why = domain.Because(api.CodeForbidden, "%s %s needs an admin's key", rt.method, rt.path)
	}
	if why == nil && rt.admin { // an operator must be able to undo a limit
		return nil
	}
	request := edge.Request{Kind: rt.kind(), Tenant: c.caller.Tenant}
	if why == nil && rt.upload {
		c.declared, why = gate.Declared(c.header)
	}
	if c.policy.ByAddress {
		request.Address = c.policy.Address(c.r.RemoteAddr, c.r.Header["X-Forwarded-For"])
	}
	if limited := e.gate.Enter(c.r.Context(), &c.pass, request, c.declared); limited != nil {
		return limited
	}
	return why
}

// stillAdmits brings a long call's policy up to date, and reports whether its key means what it did.
func (e *entrance) stillAdmits(c *call) bool {
	was := c.caller
	c.policy = e.gate.Access()
	why := e.identify(c, &route{})
	return why == nil && c.caller == was
}

// identify sets the call's caller, from a signature or from a key.
func (e *entrance) identify(c *call, rt *route) (why *domain.Reason) {
	query := c.r.URL.RawQuery
	if rt.signable && (strings.HasPrefix(query, "signature=") || strings.Contains(query, "&signature=")) {
		return e.verifySignature(c)
	}
	if len(c.policy.Keys) == 0 {
		if why := e.checkBrowser(c, rt); why != nil {
			return why
		}
	}
	named := c.header(api.HeaderTenant)
	if rt.signable && c.parseQuery() == nil && c.values.Has("tenant") {
		named = c.values.Get("tenant")
	}
	c.caller, why = c.policy.Identify(access.Bearer(c.header("Authorization")), named)
	return why
}

func (e *entrance) verifySignature(c *call) (why *domain.Reason) {
	c.signed = true
	c.Header()["Access-Control-Allow-Origin"] = anyOrigin
	c.known = e.signed.find(c)
	if c.known != nil {
		c.caller = c.known.caller
		c.expires = c.known.expires
		return nil
	}
	if why := c.parseQuery(); why != nil {
		return why
	}
	c.caller, c.expires, why = c.policy.Verify(time.Now(), c.r.URL, c.values)
	return why
}

// checkBrowser keeps other web pages away from a server that asks for no key:
// those on another origin, and those whose name has been pointed at our address.
func (e *entrance) checkBrowser(c *call, rt *route) *domain.Reason {
	site := c.header("Sec-Fetch-Site")
	if e.origins.Check(c.r) != nil || rt.signable && strings.HasSuffix(site, "-site") {
		return domain.Because(api.CodeForbidden, "a page on another origin may use only signed image URLs")
	}
	host, _, err := net.SplitHostPort(c.r.Host)
	if err != nil {
		host = c.r.Host
	}
	if unforgeable(host) || slices.ContainsFunc(e.hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) }) {
		return nil
	}
	return domain.Because(api.CodeForbidden,
		"a server without keys answers to the name %s only if it is given --allow-host", strconv.QuoteToASCII(host))
}

// unforgeable reports whether a host is an address, or a name that nobody can register.
func unforgeable(host string) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost")
}
