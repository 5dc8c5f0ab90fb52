#include "vol/guard.hpp"

#include <cerrno>

#include "store/open.hpp"

namespace h5zarr {
namespace {

/// h5py raises FileNotFoundError and its kin when the message has an errno, spelled as the native connector does.
std::string errno_note(Fault fault) {
    if (fault == Fault::not_found) return concat(", errno = ", ENOENT, ", error message = 'No such file or directory'");
    if (fault == Fault::exists) return concat(", errno = ", EEXIST, ", error message = 'File exists'");
    if (fault == Fault::denied) return concat(", errno = ", EACCES, ", error message = 'Permission denied'");
    return "";
}

void push_error(const char* message) {
    H5Eclear2(H5E_DEFAULT);
    H5Epush2(H5E_DEFAULT, "h5zarr", "h5zarr", 0, H5E_ERR_CLS, H5E_VOL, H5E_CANTOPERATE, "%s", message);
}

}  // namespace

void report_exception(std::string_view store) noexcept {
    if (library_is_closing()) return;
    try {
        const std::string where =
            store.empty() ? "h5zarr: " : concat("Zarr store '", without_secrets(std::string(store)), "': ");
        try {
            throw;
        } catch (const LibraryError& error) {
            error.restore();
        } catch (const OpenError& error) {
            push_error(concat(where, error.what(), errno_note(error.fault())).c_str());
        } catch (const std::bad_alloc&) {
            push_error(concat(where, "out of memory").c_str());
        } catch (const std::exception& error) {
            push_error(concat(where, error.what()).c_str());
        }
    } catch (...) {
        push_error("h5zarr: an exception of an unknown kind was thrown");
    }
}

}  // namespace h5zarr
