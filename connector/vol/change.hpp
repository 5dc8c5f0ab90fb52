#pragma once

// Calls that change a store's links. Each is made in the mirror first, which refuses what native HDF5 refuses, and
// then in the store. If the store refuses, the mirror's change is taken back.

#include <functional>

#include "mirror/location.hpp"

namespace h5zarr {

/// Runs the two halves of a change. In an MPI team every rank has finished `prepare`, which may load nodes, before
/// the store is changed in `commit`. `undo` runs if either fails on any rank.
void change_links(void* object, const std::function<void()>& prepare, const std::function<void()>& commit,
                  const std::function<void()>& undo);

/// Throws unless the tree of a store may be changed now.
void require_changeable_tree(const ResolvedLocation& at);

/// A location at which a link is to be made.
class NewLinkLocation : public ResolvedLocation {
public:
    /// Throws where the location is in a store and cannot be written, or is taken.
    static NewLinkLocation resolve(void* object, const H5VL_loc_params_t* location, const char* path = nullptr,
                                   hid_t lapl = H5P_DEFAULT);

    /// Stores the groups that the mirror made on the way here, and calls `store` with the link that it now has here;
    /// with nothing for an object made with no name. If that throws, those groups are taken back.
    void commit(const std::function<void(const std::optional<Link>&)>& store);
    /// Removes the new link, and the groups on the way to it, from the mirror, unless they were stored.
    void undo() const;

private:
    explicit NewLinkLocation(ResolvedLocation resolved) : ResolvedLocation(std::move(resolved)) {}
};

/// Creates a group, dataset or named type. `create` makes it with the native connector. In a store, `inspect` may
/// then load what it needs, and `describe` makes its document from the first fields of its note.
Handle* create_object(void* object, const H5VL_loc_params_t* location, const char* name, NodeKind kind, hid_t lapl,
                      const std::function<void*(const ResolvedLocation&)>& create,
                      const std::function<void(Handle&)>& inspect,
                      const std::function<Document(Handle&, Note note)>& describe);

}  // namespace h5zarr
