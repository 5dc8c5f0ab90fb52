#pragma once

#include <deque>

#include "mirror/mirror.hpp"

namespace h5zarr {

/// What a call's location is meant to name.
enum class Aim : std::uint8_t {
    object,  ///< what the path leads to; an index picks one of a group's links
    owner,   ///< the same, but an index picks one of its attributes
    link,    ///< the last link of the path, which is not followed
    vacancy  ///< the same, for a link that is to be made
};

/// A call's location, made ready for the native connector. In a store we walk the path first, loading what lies
/// along it. Native code would follow an external link past us, so there the place moves on to the other file.
class Place {
public:
    /// `path` is for the calls that give a name beside their location.
    Place(void* object, const H5VL_loc_params_t* location, Aim aim, const char* path = nullptr,
          hid_t lapl = H5P_DEFAULT);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

    // What to pass on.
    void* raw;
    H5VL_loc_params_t where;
    const char* name;

    Handle* handle = nullptr;         ///< null unless the place is in a store
    Node* node = nullptr;             ///< what is there
    Link* link = nullptr;             ///< the last link of the path
    Node* group = nullptr;            ///< the last group on the path that exists
    std::deque<std::string> missing;  ///< the names after that group, if nothing is there

    [[nodiscard]] File& file() const { return *handle->file; }
    [[nodiscard]] Mirror mirror() const { return Mirror(*handle); }

    /// Wraps an object that the native connector has opened here, or throws its failure.
    [[nodiscard]] Handle* opened(void* object, H5I_type_t type) const;
    /// Throws if the node that is here cannot be opened.
    void require_openable() const;

private:
    void walk(Node& start, const std::string& path, Aim aim);
    Link* step(Node& from, const std::string& component, Aim aim);
    void cross(const Link& external, const std::string& rest, Aim aim);
    void pick_by_index(Aim aim);
    void set_path(std::string path);
    [[nodiscard]] bool leads_to_node(const Node& from) const;
    bool take_link_budget();

    hid_t lapl_;
    std::string path_;
    std::vector<Hid> crossed_;
    std::optional<std::size_t> links_left_;
};

/// The order to ask the mirror for. In an ordinary file, "native" order of names is ascending; programs rely on it.
inline H5_iter_order_t definite(H5_iter_order_t order) { return order == H5_ITER_NATIVE ? H5_ITER_INC : order; }

}  // namespace h5zarr
