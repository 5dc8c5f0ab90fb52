#pragma once

#include "mapping/value.hpp"
#include "mirror/mirror.hpp"

namespace h5zarr {

/// References in one open store. In memory they hold addresses in the mirror, which differ from one open to the
/// next; stored, they hold ids from the link table. One whose target was deleted becomes null.
class StoreReferences final : public ReferenceCodec {
public:
    explicit StoreReferences(Mirror& mirror) : mirror_(mirror) {}

    Json encode(const std::byte* in, std::size_t size) override;
    void decode(const Json& value, std::byte* out, std::size_t size) override;

private:
    Json id_at(haddr_t address);

    Mirror& mirror_;
};

/// Makes a reference of the style that `size` tells to an open object, or to the part of it that `detail` names: a
/// "region" or an "attribute".
void make_reference_to(hid_t object, const Json& detail, std::byte* out, std::size_t size);

/// What a reference that was found at `location` leads to: the object, which is empty if the reference is null or its
/// target was deleted, and the detail. Throws where the target may exist, but does not open.
std::pair<Hid, Json> follow_reference(hid_t location, const std::byte* in, std::size_t size);

}  // namespace h5zarr
