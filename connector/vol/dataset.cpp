#include <algorithm>

#include "data/chunks.hpp"
#include "data/properties.hpp"
#include "data/transfer.hpp"
#include "hdf5/version.hpp"
#include "mapping/note.hpp"
#include "mirror/attributes.hpp"
#include "mirror/save.hpp"
#include "vol/callbacks.hpp"
#include "vol/change.hpp"
#include "vol/close.hpp"
#include "vol/guard.hpp"
#include "vol/object.hpp"

namespace h5zarr {
namespace {

/// A chunk has no place in a file. Programs take HADDR_UNDEF to mean that it is not stored.
constexpr haddr_t stored_chunk_address = 0;

/// The handle of a dataset whose elements are ours. Null for one in an ordinary file or in external raw files.
Handle* in_array(void* object) {
    Handle* handle = in_store(object);
    return handle != nullptr && handle->node->dataset->creation.external.empty() ? handle : nullptr;
}

void inspect_dataset(Handle& handle, hid_t dcpl) {
    File& file = *handle.file;
    const Hid made = Mirror(handle).open(*handle.node);
    handle.node->dataset = std::make_unique<Dataset>(DatasetMapping::for_new(made, dcpl, file.format(), file.options));
    Dataset& dataset = *handle.node->dataset;
    if (!dataset.creation.external.empty() && file.hierarchy->store().is_remote()) {
        fail(Fault::unsupported, "a remote store cannot keep data in external raw files");
    }
    dataset.named_type = named_type_id(file, Hid(H5Dget_type(made)));
    if (dataset.creation.fill == H5D_FILL_VALUE_USER_DEFINED) adopt_fill_value(handle, Hid(H5Dget_create_plist(made)));
}

void* dataset_create(void* object, const H5VL_loc_params_t* location, const char* name, hid_t lcpl, hid_t type,
                     hid_t space, hid_t dcpl, hid_t dapl, hid_t dxpl, void** /*request*/) noexcept {
    return guarded(object, [&] {
        std::string key = "unlinked";
        const auto create = [&](const Place& at) {
            if (at.handle == nullptr)
                return native().dataset_cls.create(at.raw, &at.where, at.name, lcpl, type, space, dcpl, dapl, dxpl,
                                                   nullptr);
            if (!at.missing.empty()) key = member_key(at.missing.back(), at.file().format());
            const Hid list = list_for_mirror(dcpl);
            return check(
                native().dataset_cls.create(at.raw, &at.where, at.name, lcpl, type, space, list, dapl, dxpl, nullptr));
        };
        const auto describe = [&](Handle& handle, Json note) {
            Dataset& dataset = *handle.node->dataset;
            dataset.metadata.dimension_names = default_names(key, dataset.metadata.shape.size());
            note.update(order_tracking(dcpl, NodeKind::dataset));
            return dataset.make_document(std::move(note));
        };
        return create_object(
            object, location, name, NodeKind::dataset, dapl, create,
            [&](Handle& handle) { inspect_dataset(handle, dcpl); }, describe);
    });
}

/// H5Dread and H5Dwrite, for one dataset or several.
template <class Bytes, auto NativeCall, void (*Transfer)(const TransferCall&, Bytes*)>
herr_t dataset_transfer(std::size_t count, void** objects, hid_t* types, hid_t* memory_spaces, hid_t* file_spaces,
                        hid_t dxpl, Bytes** buffers, void** /*request*/) noexcept {
    const auto pass = native().dataset_cls.*NativeCall;
    if (std::none_of(objects, objects + count, in_store)) {
        return guarded(std::string_view(), [&] {
            std::vector<void*> raw(count);
            std::transform(objects, objects + count, raw.begin(), raw_of);
            return pass(count, raw.data(), types, memory_spaces, file_spaces, dxpl, buffers, nullptr);
        });
    }
    for (std::size_t at = 0; at < count; ++at) {
        const herr_t status = guarded(objects[at], [&] {
            if (Handle* handle = in_array(objects[at])) {
                Transfer({*handle, types[at], memory_spaces[at], file_spaces[at], dxpl}, buffers[at]);
                if (std::is_const_v<Bytes>) save_if_inherited(*handle);
                return;
            }
            if (const Handle* handle = in_store(objects[at]); handle != nullptr && std::is_const_v<Bytes>)
                handle->file->require_writable();
            void* raw = raw_of(objects[at]);
            check(pass(1, &raw, &types[at], &memory_spaces[at], &file_spaces[at], dxpl, &buffers[at], nullptr));
        });
        if (status < 0) return status;
    }
    return 0;
}

herr_t dataset_get(void* object, H5VL_dataset_get_args_t* args, hid_t dxpl, void** /*request*/) noexcept {
    return guarded(object, [&] {
        const H5VL_dataset_get_t what = args->op_type;
        Handle* handle = what == H5VL_DATASET_GET_DCPL ? in_store(object) : in_array(object);
        if (handle == nullptr || what == H5VL_DATASET_GET_TYPE || what == H5VL_DATASET_GET_DAPL) {
            check(native().dataset_cls.get(raw_of(object), args, dxpl, nullptr));
        } else if (what == H5VL_DATASET_GET_SPACE) {
            args->args.get_space.space_id = handle->node->dataset->extent.make_space().release();
        } else if (what == H5VL_DATASET_GET_DCPL) {
            args->args.get_dcpl.dcpl_id = creation_list_of(*handle).release();
        } else if (what == H5VL_DATASET_GET_SPACE_STATUS) {
            *args->args.get_space_status.status = space_status(*handle);
        } else if (what == H5VL_DATASET_GET_STORAGE_SIZE) {
            *args->args.get_storage_size.storage_size = storage_size(*handle);
        } else {
            fail(Fault::unsupported, "dataset query ", int{what});
        }
    });
}

herr_t dataset_specific(void* object, H5VL_dataset_specific_args_t* args, hid_t dxpl, void** /*request*/) noexcept {
    Handle* handle = in_store(object);
    if (handle == nullptr) return native().dataset_cls.specific(raw_of(object), args, dxpl, nullptr);
    return guarded(object, [&] {
        if (args->op_type == H5VL_DATASET_SET_EXTENT) {
            resize_dataset(*handle, args->args.set_extent.size);
            return save_if_inherited(*handle);
        }
        args->op_type == H5VL_DATASET_FLUSH ? flush_object(*handle) : refresh_object(*handle);
    });
}

template <class Asked>
void give_chunk_info(const std::optional<Chunks::Info>& info, const Asked& asked) {
    if (asked.filter_mask != nullptr) *asked.filter_mask = info ? info->skipped_filters : 0;
    if (asked.addr != nullptr) *asked.addr = info ? stored_chunk_address : HADDR_UNDEF;
    if (asked.size != nullptr) *asked.size = info ? info->size : 0;
}

void read_chunk(Chunks& chunks, const ChunkReadCall& call) {
    const auto filtered = chunks.read(chunks.index_at(call.offset));
    if (!filtered) fail(Fault::other, "chunk storage is not allocated");
    const std::size_t size = filtered->bytes.size();
    const bool has_room = call.capacity == nullptr || std::exchange(*call.capacity, size) >= size;
    if (has_room && call.buffer != nullptr) std::memcpy(call.buffer, filtered->bytes.data(), size);
    *call.filter_mask = filtered->skipped_filters;
}

herr_t iterate_chunks(Handle& handle, Chunks& chunks, H5D_chunk_iter_op_t visit, void* data) {
    // The visitor may write to the dataset, which ends the listing's life.
    for (const StoredChunk& chunk : std::vector(stored_chunks(handle))) {
        const auto info = chunks.info(chunk.index);
        const int status = info ? visit(chunks.offset_of(chunk.index).data(), info->skipped_filters,
                                        stored_chunk_address, info->size, data)
                                : 0;
        if (status != 0) return status;
    }
    return 0;
}

herr_t chunk_call(Handle& handle, int operation, H5VL_native_dataset_optional_args_t* args) {
    Chunks chunks(handle);
    switch (operation) {
        case H5VL_NATIVE_DATASET_GET_CHUNK_INDEX_TYPE:
            *args->get_chunk_idx_type.idx_type = H5D_CHUNK_IDX_BT2;
            return 0;
        case H5VL_NATIVE_DATASET_GET_NUM_CHUNKS:
            *args->get_num_chunks.nchunks = stored_chunks(handle).size();
            return 0;
        case H5VL_NATIVE_DATASET_GET_CHUNK_STORAGE_SIZE: {
            const auto info = chunks.info(chunks.index_at(args->get_chunk_storage_size.offset));
            if (!info) fail(Fault::other, "chunk storage is not allocated");
            *args->get_chunk_storage_size.size = info->size;
            return 0;
        }
        case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_IDX: {
            const auto& asked = args->get_chunk_info_by_idx;
            const auto& stored = stored_chunks(handle);
            if (asked.chk_index >= stored.size()) fail(Fault::other, "chunk index is out of range");
            const ChunkIndex index = stored[asked.chk_index].index;
            if (asked.offset != nullptr) std::ranges::copy(chunks.offset_of(index), asked.offset);
            give_chunk_info(chunks.info(index), asked);
            return 0;
        }
        case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_COORD: {
            const auto index = chunks.index_holding(args->get_chunk_info_by_coord.offset);
            give_chunk_info(index ? chunks.info(*index) : std::nullopt, args->get_chunk_info_by_coord);
            return 0;
        }
        case H5VL_NATIVE_DATASET_CHUNK_READ:
            read_chunk(chunks, chunk_read_call(args));
            return 0;
        case H5VL_NATIVE_DATASET_CHUNK_WRITE: {
            const ChunkWriteCall call = chunk_write_call(args);
            chunks.write(chunks.index_at(call.offset), {static_cast<const std::byte*>(call.buffer), call.size},
                         call.filter_mask);
            save_if_inherited(handle);
            return 0;
        }
        case H5VL_NATIVE_DATASET_CHUNK_ITER:
            return iterate_chunks(handle, chunks, args->chunk_iter.op, args->chunk_iter.op_data);
        default:
            fail(Fault::unsupported, "native dataset operation ", operation, " does not apply to a Zarr array");
    }
}

herr_t dataset_optional(void* object, H5VL_optional_args_t* call, hid_t dxpl, void** /*request*/) noexcept {
    Handle* handle = in_array(object);
    if (handle == nullptr) return native().dataset_cls.optional(raw_of(object), call, dxpl, nullptr);
    return guarded(object, [&] {
        auto* args = static_cast<H5VL_native_dataset_optional_args_t*>(call->args);
        if (call->op_type == H5VL_NATIVE_DATASET_GET_OFFSET) {
            *args->get_offset.offset = HADDR_UNDEF;
        } else if (call->op_type == H5VL_NATIVE_DATASET_GET_VLEN_BUF_SIZE) {
            *args->get_vlen_buf_size.size =
                variable_bytes(*handle, args->get_vlen_buf_size.type_id, args->get_vlen_buf_size.space_id);
        } else {
            return chunk_call(*handle, call->op_type, args);
        }
        return 0;
    });
}

}  // namespace

H5VL_dataset_class_t dataset_callbacks() {
    return {dataset_create,
            open_callback<&H5VL_class_t::dataset_cls, H5I_DATASET>,
            dataset_transfer<void, &H5VL_dataset_class_t::read, read_dataset>,
            dataset_transfer<const void, &H5VL_dataset_class_t::write, write_dataset>,
            dataset_get,
            dataset_specific,
            dataset_optional,
            close_callback<&H5VL_class_t::dataset_cls>};
}

}  // namespace h5zarr
