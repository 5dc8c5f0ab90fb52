#include "mirror/refresh.hpp"

#include "mirror/refresh_node.hpp"
#include "mirror/save.hpp"

namespace h5zarr {

void flush_object(Handle& handle) {
    Mirror mirror(handle);
    save_node(mirror, *handle.node);
}

void refresh_object(Handle& handle) {
    Mirror mirror(handle);
    mirror.file.tree.table().unload();
    // A group's members are read again as they are next used.
    if (handle.node->kind == NodeKind::group) ++mirror.file.loading.epoch;
    refresh_node(mirror, *handle.node);
}

}  // namespace h5zarr
