// What the connector needs to run from a wheel, on another HDF5 and another machine than it was built with.
#include <curl/curl.h>
#include <unistd.h>

#include "h5zarr.h"
#include "vol/callbacks.hpp"

extern "C" {

// HDF5 2's headers read these to learn whether HDF5 has started, and 1.14 may lack them. A host has always started.
bool has_started __asm__("H5_libinit_g") = true;
bool is_closing __asm__("H5_libterm_g") = false;

H5ZARR_API const void* H5PLget_plugin_info(void) { return &h5zarr::connector_class(); }

CURL* __real_curl_easy_init();

/// The bundled libcurl looks for certificates where its build machine had them. This gives it the system's, as a
/// default that the user's settings still replace.
CURL* __wrap_curl_easy_init() {
    CURL* handle = __real_curl_easy_init();
    if (handle == nullptr) return nullptr;
    curl_easy_setopt(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                               "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
        if (access(bundle, R_OK) != 0) continue;
        curl_easy_setopt(handle, CURLOPT_CAINFO, bundle);
        break;
    }
    return handle;
}
}
