// Prints a code object's note as AMD's comgr decodes it, one "key: value" per line.
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#define CHECK_STATUS(call) ((call) == AMD_COMGR_STATUS_SUCCESS ? (void)0 : (puts("failed: " #call), exit(1)))

static amd_comgr_status_t print_entry(amd_comgr_metadata_node_t key, amd_comgr_metadata_node_t value, void *unused);

static void print_node(amd_comgr_metadata_node_t node, const char *terminator) {
  amd_comgr_metadata_kind_t kind;
  size_t size;
  CHECK_STATUS(amd_comgr_get_metadata_kind(node, &kind));
  if (kind == AMD_COMGR_METADATA_KIND_MAP) {
    CHECK_STATUS(amd_comgr_iterate_map_metadata(node, print_entry, NULL));
  } else if (kind == AMD_COMGR_METADATA_KIND_LIST) {
    CHECK_STATUS(amd_comgr_get_metadata_list_size(node, &size));
    for (size_t index = 0; index < size; index++) {
      amd_comgr_metadata_node_t item;
      CHECK_STATUS(amd_comgr_index_list_metadata(node, index, &item));
      print_node(item, terminator);
    }
  } else {
    CHECK_STATUS(amd_comgr_get_metadata_string(node, &size, NULL));
    char text[size];
    CHECK_STATUS(amd_comgr_get_metadata_string(node, &size, text));
    printf("%s%s", text, terminator);
  }
}

static amd_comgr_status_t print_entry(amd_comgr_metadata_node_t key, amd_comgr_metadata_node_t value, void *unused) {
  print_node(key, ": ");
  print_node(value, "\n");
  return AMD_COMGR_STATUS_SUCCESS;
}

int main(void) {
  static char bytes[1 << 20];
  amd_comgr_data_t data;
  amd_comgr_metadata_node_t note;
  CHECK_STATUS(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
  CHECK_STATUS(amd_comgr_set_data(data, fread(bytes, 1, sizeof bytes, stdin), bytes));
  CHECK_STATUS(amd_comgr_get_data_metadata(data, &note));
  print_node(note, "\n");
}
