// The entry point of every kernel. Workgroups are laid out in rows, since one side of a grid is
// limited.

#include "base/dtypes.wgsl"

@group(0) @binding(0) var<uniform> params: Params;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  let group = id.y * params.grid_width + id.x;
  if (group < params.workgroups) {
    kernel(group, lane);
  }
}
