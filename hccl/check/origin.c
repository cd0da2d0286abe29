#include "hccl/check/origin.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

void tt_hccl_describe_site(tt_hccl_site_t site, char text[TT_HCCL_SITE_BYTES])
{
    /* The return address may belong to the next line already. */
    uintptr_t address = (uintptr_t)site.return_address - 1;
    const char *file = "";
    struct link_map *object;
    Dl_info info;

    if (dladdr1(site.return_address, &info, (void **)&object, RTLD_DL_LINKMAP)) {
        file = basename(info.dli_fname);
        address -= object->l_addr;
    }
    snprintf(text, TT_HCCL_SITE_BYTES, "%s at %.48s+%#" PRIxPTR, site.function, file, address);
    tt_hccl_make_printable(text);
}
