$schema: http://json-schema.org/draft-07/schema#
title: Loopsmith recipe
type: object
additionalProperties: false
required: [recipe]
properties:
  format: {description: The version of this format., const: 1}
  target: {description: "Left out, it is cuda if a step maps loops to threads.", enum: [cpu, cuda]}
  exact: {description: No reordered sums and no fused multiply-adds., type: boolean}
  precision: {description: Lets tensor cores round `float` operands., enum: [tf32, null]}
  context: {description: "Sizes that get code of their own, in isl's notation.", type: [string, "null"]}
  function: {description: "The only functions to look for regions in, with commas between them.", type: [string, "null"]}
  loops:
    description: The first and the last of the function's outermost loops in each region, from 0.
    type: array
    items: {type: array, items: {type: integer}, minItems: 2, maxItems: 2}
  flags:
    description: The flags under which the kernel is read.
    type: array
    items: {type: string, pattern: "^-([DUI]|std=)."}
  build: {description: "The command that builds the export, for its first comment.", type: string}
  edition: {description: "By which rules the regions are chosen. Left out beside `regions`, it is the first.", enum: [first, second]}
  regions: {description: A hash of the text of the loops that the recipe was stored for., type: string}
  found_in: {description: The functions that had those loops., type: array, items: {type: string}}
  recipe:
    description: The steps, in order.
    type: array
    items: {$ref: "#/definitions/step"}
