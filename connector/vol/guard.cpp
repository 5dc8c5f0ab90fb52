#include "vol/guard.hpp"

#include <cerrno>

#include "base/printable.hpp"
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

herr_t push_printable(unsigned /*depth*/, const H5E_error2_t* entry, void* /*data*/) noexcept {
    try {
        return H5Epush2(H5E_DEFAULT, entry->file_name, entry->func_name, entry->line, entry->cls_id, entry->maj_num,
                        entry->min_num, "%s", printable(entry->desc == nullptr ? "" : entry->desc).c_str());
    } catch (const std::bad_alloc&) {
        return 0;
    }
}

}  // namespace

void escape_error_stack() noexcept {
    if (library_is_closing()) return;
    const hid_t stack = H5Eget_current_stack();
    H5Ewalk2(stack, H5E_WALK_UPWARD, push_printable, nullptr);
    const hid_t escaped = H5Eget_current_stack();
    H5Eclose_stack(stack);
    H5Eset_current_stack(escaped);
}

void report_exception(std::string_view store) noexcept {
    if (library_is_closing()) return;
    const auto report = [&](const auto&... cause) {
        const std::string where =
            store.empty() ? "h5zarr: " : concat("Zarr store '", without_secrets(std::string(store)), "': ");
        push_error(printable(concat(where, cause...)).c_str());
    };
    try {
        try {
            throw;
        } catch (const LibraryError& error) {
            error.restore();
            if (!store.empty()) escape_error_stack();
        } catch (const OpenError& error) {
            report(error.what(), errno_note(error.fault()));
        } catch (const std::bad_alloc&) {
            report("out of memory");
        } catch (const std::exception& error) {
            report(error.what());
        }
    } catch (const std::bad_alloc&) {
        push_error("h5zarr: out of memory");
    } catch (...) {
        push_error("h5zarr: an exception of an unknown kind was thrown");
    }
}

}  // namespace h5zarr
