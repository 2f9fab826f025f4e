// One multiplier and its sum. Operands move on to the right and downwards after one cycle.
module systolic_cell #(
    parameter WIDTH = 8
) (
    input  wire                    clk,
    input  wire                    clear,
    input  wire                    advance,
    input  wire signed [WIDTH-1:0] a_in,
    input  wire signed [WIDTH-1:0] b_in,
    input  wire                    last_in,  // These operands end a tile.
    output reg         [WIDTH-1:0] a_out,
    output reg         [WIDTH-1:0] b_out,
    output reg                     done,     // `sum` is final, and starts again in this cycle.
    output reg  signed [     31:0] sum
);
  wire signed [31:0] product = a_in * b_in;

  always @(posedge clk) begin
    if (clear) begin
      a_out <= 0;
      b_out <= 0;
      done  <= 0;
      sum   <= 0;
    end else if (advance) begin
      a_out <= a_in;
      b_out <= b_in;
      done  <= last_in;
      sum   <= (done ? 32'sd0 : sum) + product;
    end
  end
endmodule
