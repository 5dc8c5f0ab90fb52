#include <algorithm>

#include "mirror/save.hpp"
#include "vol/callbacks.hpp"
#include "vol/close.hpp"
#include "vol/guard.hpp"
#include "vol/open.hpp"
#include "vol/pointer.hpp"

namespace h5zarr {
namespace {

constexpr int get_mpi_atomicity = 26;  // only a parallel HDF5's headers name these two
constexpr int set_mpi_atomicity = 27;

/// Runs an open or create of a store, whose failure names it.
template <class Open>
void* as_store(std::string& shown, const std::string& location, const Open& open) {
    shown = location;
    try {
        return open();
    } catch (const LibraryError&) {
        throw;
    } catch (const Error& error) {
        throw OpenError(error);
    }
}

template <class Body>
void* guarded_open(const Body& body) noexcept {
    std::string store;
    try {
        return body(store);
    } catch (...) {
        report_exception(store);
        return nullptr;
    }
}

void* file_create(const char* name, unsigned flags, hid_t fcpl, hid_t fapl, hid_t dxpl, void** /*request*/) noexcept {
    return guarded_open([&](std::string& shown) -> void* {
        const Options options = parse_options(options_text(fapl));
        if (names_store(name, fapl) || (options.create_all && !has_own_driver(fapl))) {
            return as_store(shown, name, [&] { return create_as_store({name, name, flags, fapl, options}, fcpl); });
        }
        return new Handle(check(native().file_cls.create(name, flags, fcpl, fapl, dxpl, nullptr)), H5I_FILE);
    });
}

void* file_open(const char* name, unsigned flags, hid_t fapl, hid_t dxpl, void** /*request*/) noexcept {
    return guarded_open([&](std::string& shown) -> void* {
        const Options options = parse_options(options_text(fapl));
        const auto pointed = has_own_driver(fapl) ? std::nullopt : read_pointer(name);
        if (pointed || names_store(name, fapl)) {
            const std::string location = pointed.value_or(name);
            return as_store(shown, location, [&] { return open_as_store({name, location, flags, fapl, options}); });
        }
        return new Handle(check(native().file_cls.open(name, flags, fapl, dxpl, nullptr)), H5I_FILE);
    });
}

herr_t file_get(void* object, H5VL_file_get_args_t* args, hid_t dxpl, void** /*request*/) noexcept {
    return guarded(object, [&] {
        const Handle* handle = in_store(object);
        if (handle != nullptr && args->op_type == H5VL_FILE_GET_FAPL) {
            args->args.get_fapl.fapl_id = check(H5Pcopy(handle->file->fapl));
        } else if (handle != nullptr && args->op_type == H5VL_FILE_GET_INTENT) {
            *args->args.get_intent.flags = handle->file->intent;
        } else if (handle != nullptr && args->op_type == H5VL_FILE_GET_NAME) {
            const auto& wanted = args->args.get_name;
            *wanted.file_name_len = give_text(handle->file->name, wanted.buf, wanted.buf_size);
        } else {
            check(native().file_cls.get(raw_of(object), args, dxpl, nullptr));
        }
    });
}

herr_t check_access(H5VL_file_specific_args_t* args, hid_t dxpl) {
    const auto& asked = args->args.is_accessible;
    return guarded(std::string_view(asked.filename), [&] {
        // After a failed open, HDF5 asks every plugin on its path. 2.2 crashes on a yes.
        *asked.accessible = false;
        if (!is_selected(asked.fapl_id)) return;
        if (names_store(asked.filename, asked.fapl_id)) {
            *asked.accessible = store_exists(asked.filename, parse_options(options_text(asked.fapl_id)));
        } else {
            check(native().file_cls.specific(nullptr, args, dxpl, nullptr));
        }
    });
}

herr_t file_specific(void* object, H5VL_file_specific_args_t* args, hid_t dxpl, void** /*request*/) noexcept {
    if (args->op_type == H5VL_FILE_IS_ACCESSIBLE) return check_access(args, dxpl);
    const bool deletes = args->op_type == H5VL_FILE_DELETE;
    return guarded(deletes ? args->args.del.filename : store_name_of(object), [&] {
        Handle* handle = in_store(object);
        if (deletes && names_store(args->args.del.filename, args->args.del.fapl_id)) {
            const hid_t fapl = args->args.del.fapl_id;
            delete_store(args->args.del.filename, parse_options(options_text(fapl)), fapl);
        } else if (handle != nullptr && args->op_type == H5VL_FILE_FLUSH) {
            flush_store(*handle);
        } else if (handle != nullptr && args->op_type == H5VL_FILE_REOPEN) {
            *args->args.reopen.file = reopen_store(*handle);
        } else {
            check(native().file_cls.specific(raw_of(object), args, dxpl, nullptr));
            if (args->op_type == H5VL_FILE_REOPEN)
                *args->args.reopen.file = new Handle(*args->args.reopen.file, H5I_FILE);
        }
    });
}

hsize_t store_size(File& file) {
    for (const auto& node : file.written) file.array_of(*node).flush();
    hsize_t total = 0;
    for (const Entry& key : file.hierarchy->store().list_deep("")) total += key.size;
    return total;
}

/// Handles the native connector's own calls on a store. False for one that the mirror can answer.
bool answer_for_store(Handle& handle, H5VL_optional_args_t& call) {
    File& file = *handle.file;
    auto* args = static_cast<H5VL_native_file_optional_args_t*>(call.args);
    switch (call.op_type) {
        case H5VL_NATIVE_FILE_GET_SIZE:
            *args->get_size.size = store_size(file);
            return true;
        case H5VL_NATIVE_FILE_GET_EOA:
            *args->get_eoa.eoa = store_size(file);
            return true;
        case H5VL_NATIVE_FILE_GET_FREE_SPACE:
            *args->get_freespace.size = 0;
            return true;
        case H5VL_NATIVE_FILE_GET_FREE_SECTIONS:
            *args->get_free_sections.sect_count = 0;
            return true;
        case H5VL_NATIVE_FILE_START_SWMR_WRITE:
            file.require_writable();
            if ((file.intent & H5F_ACC_SWMR_WRITE) != 0) fail(Fault::other, "file already in SWMR writing mode");
            flush_store(handle);
            file.intent |= H5F_ACC_SWMR_WRITE;
            return true;
        case H5VL_NATIVE_FILE_SET_LIBVER_BOUNDS:
            check(H5Pset_libver_bounds(file.fapl, args->set_libver_bounds.low, args->set_libver_bounds.high));
            return true;
        case get_mpi_atomicity:
            **static_cast<bool**>(call.args) = file.is_atomic;
            return true;
        case set_mpi_atomicity:
            file.is_atomic = *static_cast<bool*>(call.args);
            return true;
        case H5VL_NATIVE_FILE_CLEAR_ELINK_CACHE:
        case H5VL_NATIVE_FILE_GET_INFO:
        case H5VL_NATIVE_FILE_GET_MDC_CONF:
        case H5VL_NATIVE_FILE_GET_MDC_HR:
        case H5VL_NATIVE_FILE_GET_MDC_SIZE:
        case H5VL_NATIVE_FILE_RESET_MDC_HIT_RATE:
        case H5VL_NATIVE_FILE_SET_MDC_CONFIG:
        case H5VL_NATIVE_FILE_GET_METADATA_READ_RETRY_INFO:
        case H5VL_NATIVE_FILE_GET_MDC_LOGGING_STATUS:
        case H5VL_NATIVE_FILE_GET_MDC_IMAGE_INFO:
        case H5VL_NATIVE_FILE_GET_MIN_DSET_OHDR_FLAG:
        case H5VL_NATIVE_FILE_SET_MIN_DSET_OHDR_FLAG:
            return false;
        case H5VL_NATIVE_FILE_GET_FILE_IMAGE:
            fail(Fault::unsupported, "a Zarr store has no file image");
        case H5VL_NATIVE_FILE_GET_VFD_HANDLE:
            fail(Fault::unsupported, "a Zarr store has no file driver's handle");
        default:
            fail(Fault::unsupported,
                 "a Zarr store has no page buffer, metadata log or HDF5 file format (native file operation ",
                 call.op_type, ")");
    }
}

herr_t file_optional(void* object, H5VL_optional_args_t* args, hid_t dxpl, void** /*request*/) noexcept {
    return guarded(object, [&] {
        Handle* handle = in_store(object);
        if (args->op_type == H5VL_NATIVE_FILE_POST_OPEN) {
            check(finish_opening(raw_of(object), args, dxpl));
        } else if (handle == nullptr || !answer_for_store(*handle, *args)) {
            check(native().file_cls.optional(raw_of(object), args, dxpl, nullptr));
        }
    });
}

}  // namespace

H5VL_file_class_t file_callbacks() {
    return {file_create, file_open, file_get, file_specific, file_optional, close_callback<&H5VL_class_t::file_cls>};
}

}  // namespace h5zarr
