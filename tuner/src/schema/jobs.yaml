$schema: http://json-schema.org/draft-07/schema#
title: Loopsmith job file
type: object
additionalProperties: false
required: [jobs]
properties:
  budget: {description: "The total time, such as 8h.", type: [string, number]}
  until: {description: "The time of day to be done by, such as 07:00.", type: string}
  options: {description: "Options of `tune` for every run: a line, or a list of words.", type: [string, array]}
  jobs:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [kernel]
      properties:
        kernel: {description: "The C file, or a list of the program's files.", type: [string, array]}
        name: {description: "What the names of its runs start with. Left out, it is the file's.", type: [string, number]}
        space: {description: "Left out, the automatic space is searched.", type: string}
        sizes:
          description: Each item gets a run of its own.
          type: [array, object]
          items: {type: object, additionalProperties: {type: integer}}
        targets:
          anyOf: [$ref: "#/definitions/target", {type: array, items: {$ref: "#/definitions/target"}}]
        options: {description: More options of `tune`., type: [string, array]}
definitions:
  target: {enum: [auto, cpu, cuda]}
