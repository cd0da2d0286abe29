# Checks each #include against the layout in docs/architecture.md.
# Usage, from the top of the tree: awk -f includes.awk FILE...

BEGIN {
    # What each part may include besides itself and include/. A name is a part or one header.
    # "ucx_transport" is that directory's own headers, without those of its subdirectories.
    base = "src/util src/reduce src/algo"
    may["hccl"] = may["mpi"] = may["python"] = may["examples"] = may["include"] = ""
    may["perf"] = "examples"
    may["src/layers"] = "src/api/extension.h src/net src/util"
    may["src/util"] = ""
    may["src/reduce"] = may["src/algo"] = may["src/net"] = "src/util"
    may["src/bootstrap"] = "src/net " base
    may["src/control"] = "src/bootstrap " may["src/bootstrap"]
    may["src/job"] = "src/control ucx_transport " may["src/control"]
    may["src/engine"] = "src/job " may["src/job"]
    may["src/api"] = "src/engine " may["src/engine"]
    may["src/tools"] = "ucx_transport/devices src/control " may["src/control"]
    may["ucx_transport/devices"] = "UCX src/util"
    may["ucx_transport/shm"] = "ucx_transport src/net src/reduce src/util"
    may["ucx_transport/ucp"] = "ucx_transport/devices UCX " may["ucx_transport/shm"]
    may["ucx_transport"] = "ucx_transport/shm ucx_transport/ucp " may["ucx_transport/ucp"]

    # The benchmarks' floor is a program on bare UCP.
    also["perf/side_by_side/ucp_floor.c"] = "UCX"

    for (i = 1; i < ARGC; i++)
        exists[ARGV[i]]
}

function part_of(path, names) {
    if (split(path, names, "/") > 2 && (names[1] == "src" || names[1] == "ucx_transport"))
        return names[1] "/" names[2]
    return names[1]
}

# The file that the compiler would find, "UCX" for a header of UCX or verbs, or "" for any other.
function resolve(name, directory) {
    directory = FILENAME
    sub(/[^\/]*$/, "", directory)
    if ((directory name) in exists) return directory name
    if (("include/" name) in exists) return "include/" name
    if (("src/" name) in exists) return "src/" name
    if (name in exists) return name
    return name ~ /^(uc[mpst]|infiniband|rdma)\// ? "UCX" : ""
}

function allows(part, name) {
    return index(" " part " include " may[part] " " also[FILENAME] " ", " " name " ")
}

function fail(text) {
    print FILENAME ":" FNR ": " text
    failed = 1
}

FNR == 1 {
    part = part_of(FILENAME)
    if (!(part in may))
        fail(part " has no place in the layout")
}

/^ *# *include *["<]/ {
    split($0, pieces, /["<>]/)
    target = resolve(pieces[2])
    if (pieces[2] ~ /\.\.\//)
        fail("a path with .. hides the part that it leads to")
    else if (target != "" && !allows(part, target) && !allows(part, part_of(target)))
        fail(part " may not include " pieces[2])
}

END { exit failed }
