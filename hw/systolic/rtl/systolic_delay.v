// Delays a value by DEPTH advancing cycles, at least one.
module systolic_delay #(
    parameter WIDTH = 8,
    parameter DEPTH = 1
) (
    input  wire             clk,
    input  wire             clear,
    input  wire             advance,
    input  wire [WIDTH-1:0] in,
    output wire [WIDTH-1:0] out
);
  reg  [    DEPTH*WIDTH-1:0] stages;
  wire [(DEPTH+1)*WIDTH-1:0] shifted = {stages, in};

  assign out = shifted[DEPTH*WIDTH+:WIDTH];

  always @(posedge clk) begin
    if (clear) stages <= 0;
    else if (advance) stages <= shifted[DEPTH*WIDTH-1:0];
  end
endmodule
