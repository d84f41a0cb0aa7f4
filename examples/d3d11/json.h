// Just enough JSON for the manifest and the materials, which assetkiln wrote and so are well formed.
#pragma once
#include <cstring>
#include <string>
#include <vector>

struct Json {
    std::string key;          // in its object
    std::string text;         // of a string, a number, true, false or null
    std::vector<Json> items;  // of an array or an object

    // Empty if there is no such member.
    const Json& operator[](const std::string& name) const {
        static const Json none;
        for (const Json& item : items)
            if (item.key == name) return item;
        return none;
    }

    static Json parse(const char* text) { return read(text); }

private:
    static Json read(const char*& at) {
        const char* const separators = " \t\r\n,:";
        Json value;
        at += strspn(at, separators);
        if (*at == '{' || *at == '[') {
            const bool is_object = *at++ == '{';
            while (at += strspn(at, separators), *at && *at != '}' && *at != ']') {
                std::string key = is_object ? read(at).text : "";
                value.items.push_back(read(at));
                value.items.back().key = key;
            }
        } else if (*at == '"') {
            for (++at; *at && *at != '"'; ++at) value.text += *at == '\\' && at[1] ? *++at : *at;
        } else {
            value.text.assign(at, strcspn(at, " \t\r\n,]}"));
            at += value.text.size();
            return value;
        }
        at += *at != 0;
        return value;
    }
};
