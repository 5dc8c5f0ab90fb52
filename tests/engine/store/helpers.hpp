#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "store/store.hpp"

namespace h5zarr::testing {

using Names = std::vector<std::string>;

inline void put_text(Store& store, const std::string& key, std::string_view text) { store.put(key, bytes_of(text)); }

inline std::string get_text(ReadableStore& store, const std::string& key, Range range = {}) {
    const auto value = store.get({key, range});
    return value ? std::string(text_of(value->bytes.view())) : "<absent>";
}

inline void append_text(Store& store, const std::string& key, const std::string& text) {
    store.update(key, [&](const std::optional<Buffer>& old) {
        return Buffer::copy_of(bytes_of(concat(old ? text_of(old->view()) : "", text)));
    });
}

/// Sorted, with a slash after each folder.
inline Names names_of(const std::vector<Entry>& entries) {
    Names names;
    for (const Entry& entry : entries) names.push_back(entry.name + (entry.is_folder ? "/" : ""));
    std::ranges::sort(names);
    return names;
}

/// Text in which a misplaced piece shows.
inline std::string pattern(std::size_t size) {
    std::string text;
    for (int number = 0; text.size() < size; ++number) text += concat(number, ',');
    return text.substr(0, size);
}

inline std::optional<Fault> fault_of(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error.fault();
    }
    return std::nullopt;
}

/// Runs `work` in a forked child, which succeeds if that returns true.
inline pid_t in_child(const std::function<bool()>& work) {
    const pid_t child = ::fork();
    if (child != 0) return child;
    ::alarm(60);
    try {
        ::_exit(work() ? 0 : 1);
    } catch (...) {
        ::_exit(2);
    }
}

inline bool succeeds(pid_t child) {
    int status = -1;
    return ::waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace h5zarr::testing
