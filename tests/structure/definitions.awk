# Checks that each shared name has one definition: the types, include guards and TT_ macros of
# headers, and the tt_ types of any file. It relies on clang-format's layout.
# Usage: awk -f definitions.awk FILE...

function define(name) {
    if (FILENAME !~ /\.h$/ && name !~ /^(struct )?tt_/)
        return
    if (name in home && home[name] != FILENAME) {
        print FILENAME ":" FNR ": " name " is also defined in " home[name]
        failed = 1
    }
    home[name] = FILENAME
}

function last_word(text) {
    sub(/(\[.*\])?;.*/, "", text)
    sub(/.*[^A-Za-z0-9_]/, "", text)
    return text
}

/^#define / && ($2 ~ /^TT_/ || previous == "#ifndef " $2) {
    name = $2
    sub(/\(.*/, "", name)
    define(name)
}
{ previous = $0 }

/^struct [A-Za-z0-9_]+ [{]/ { define("struct " $2) }
/^typedef struct [A-Za-z0-9_]+ [{]/ { define("struct " $3) }

/^typedef [^{]*\(\*/ {
    split($0, pieces, /\(\*|\)/)
    define(pieces[2])
    next
}
/^typedef .*;/ {
    sub(/.*[}]/, "")
    define(last_word($0))
    next
}
/^typedef .*[{]/ { in_typedef = 1 }
/^[}]/ && in_typedef {
    in_typedef = 0
    define(last_word($0))
}

END { exit failed }
