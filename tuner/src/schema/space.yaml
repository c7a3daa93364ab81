$schema: http://json-schema.org/draft-07/schema#
title: Loopsmith space
type: object
additionalProperties: false
properties:
  sizes:
    description: The value of each size to tune for.
    type: object
    additionalProperties: {type: integer}
  inputs:
    description: The data in arrays and floating scalars.
    type: object
    additionalProperties:
      anyOf:
        - {enum: [positive, symmetric, diagonally_dominant, positive_definite]}
        - {description: A range., type: array, items: {type: number}, minItems: 2, maxItems: 2}
        - {description: "A .npy file, or an expression of i, j, k, l, the sizes and `random`.", type: [string, number]}
  precision: {description: Lets tensor cores round `float` operands., enum: [tf32]}
  tile:
    description: The choices of tile size for each loop, outermost first.
    allOf: [$ref: "#/definitions/axes"]
  block:
    description: The choices of threads for each parallel loop. The last is x.
    allOf: [$ref: "#/definitions/axes"]
  grid:
    description: The choices of blocks along each axis.
    allOf: [$ref: "#/definitions/axes"]
  placement:
    description: The choices of memory for each array.
    type: object
    additionalProperties:
      anyOf: [$ref: "#/definitions/memory", {type: array, items: {$ref: "#/definitions/memory"}}]
  parameters:
    description: The values of each parameter.
    type: object
    additionalProperties:
      anyOf:
        - {type: [array, string, number, boolean]}
        - type: object
          additionalProperties: false
          required: [from, to]
          properties:
            from: {type: integer}
            to: {type: integer}
            step: {description: What is added to each value to give the next., type: integer, minimum: 1}
            times: {description: What each value is multiplied by to give the next., type: integer, minimum: 2}
        - type: object
          additionalProperties: false
          required: [permutations]
          properties:
            permutations: {description: Each order of these items is a value., type: array, maxItems: 8}
  constraints:
    description: Expressions of the parameters and sizes, as in Python, that each point must meet.
    type: [array, string]
    items: {type: [string, boolean]}
  start:
    description: The points to try first. A parameter that is left out takes its first value.
    type: [array, object]
    items: {type: object}
  recipe:
    description: The steps. Text that is an expression of the parameters is replaced by its value.
    type: array
    items: {$ref: "#/definitions/step"}
  kernel:
    description: A C function or CUDA kernel that takes the parameters as macros, in place of a recipe.
    type: object
    additionalProperties: false
    required: [name, arguments]
    properties:
      name: {type: string}
      arguments:
        description: In the order of the declaration.
        type: array
        items:
          type: object
          additionalProperties: false
          required: [name, type]
          properties:
            name: {type: string}
            type: {type: string, examples: [float, double, int, unsigned, long]}
            value: {description: That of a scalar., type: [string, number]}
            length: {description: The elements of an array., type: [string, integer]}
            access: {enum: [read, write, read_write], default: read}
      block: {description: "The threads along x, y and z.", type: [array, string, integer], maxItems: 3}
      grid: {description: "The blocks along x, y and z, rounded up.", type: [array, string, integer], maxItems: 3}
      shared_bytes: {description: Dynamic shared memory., type: [string, integer]}
definitions:
  axes:
    anyOf: [const: auto, type: integer, {type: array, items: {type: [array, integer, object], items: {type: integer}}}]
  memory: {enum: [global, buffer, recomputed, shared, registers, texture, constant]}
